"""The list of commands."""

import typer

from kubesweep.cli import manifests, sweeps
from kubesweep.cli.exits import ExplainingGroup
from kubesweep.results import commands as results

app = typer.Typer(
    cls=ExplainingGroup,
    help="Hyperparameter sweeps on Kubernetes and on this machine.",
    epilog="Exit status: 0 success, 1 the sweep failed, 2 bad input.",
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    # rich's help pages take longer to import than all the rest of `--help`.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

for command in (
    manifests.run,
    manifests.plan,
    manifests.read_log,
    sweeps.status,
    sweeps.logs,
    sweeps.stop,
    sweeps.export,
    results.report,
    results.dashboard,
    results.winner,
    results.follow_up,
    manifests.convert,
):
    app.command()(command)
