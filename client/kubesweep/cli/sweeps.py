"""The commands that show and control sweeps: list, status, logs, stop and export."""

from collections import deque
from collections.abc import Iterable
from enum import StrEnum
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from kubesweep.cli.exits import SWEEP_FAILED
from kubesweep.cli.options import ContextOption, NamespaceOption, TargetArgument, TrialArgument
from kubesweep.cli.output import remark, say, warn
from kubesweep.errors import InputError, InvalidExperiment
from kubesweep.terminal.spinner import waiting

if TYPE_CHECKING:
    from kubesweep.sweep import Sweep


class ExportFormat(StrEnum):
    JSON = "json"
    CSV = "csv"
    TENSORBOARD = "tensorboard"


def list_(
    all_namespaces: Annotated[bool, Option("--all-namespaces", "-A", help="List every namespace.")] = False,
    namespace: NamespaceOption = None,
    context: ContextOption = None,
) -> None:
    """List the sweeps in the namespace and in ./sweeps."""
    from kubesweep.exports.destinations import print_lines
    from kubesweep.listing import list_sweeps
    from kubesweep.terminal.sweep_list import lines_of

    found = list_sweeps(namespace=namespace, context=context, all_namespaces=all_namespaces)
    print_lines(lines_of(found.sweeps))
    warn(*found.warnings)


def status(
    target: TargetArgument,
    watch: Annotated[bool, Option("--watch", "-w", help="Go on until the sweep ends; exit 1 if it failed.")] = False,
    namespace: NamespaceOption = None,
    context: ContextOption = None,
) -> None:
    """Show a sweep's progress, leaders and warnings."""
    from kubesweep.targets import follow, open_target
    from kubesweep.terminal.overview import overview, watch_until_ended
    from kubesweep.terminal.screen import open_console, styled

    console, opened = open_console(), open_target(target, namespace=namespace, context=context)
    try:
        if not watch:
            console.print(overview(opened.load(cached=True)))
        elif watch_until_ended(follow(opened), console).failed:
            raise typer.Exit(SWEEP_FAILED)
    except InvalidExperiment as error:
        console.print(styled(str(error)))
        raise typer.Exit(SWEEP_FAILED if watch else 0) from None


def logs(
    target: TargetArgument,
    trial: TrialArgument = None,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Go on until the trial ends. Default trial: one that runs.")
    ] = False,
    namespace: NamespaceOption = None,
    context: ContextOption = None,
) -> None:
    """Print a trial's output."""
    from kubesweep.exports.destinations import print_lines
    from kubesweep.targets import open_target
    from kubesweep.targets.polling import running_trial

    opened = open_target(target, namespace=namespace, context=context)
    if trial is None and follow and (trial := running_trial(opened)):
        remark(f"Following {trial}:")
    if trial is None:
        experiment = opened.experiment()
        if not experiment.status.trials.total:
            raise InputError(f"{experiment.name} has no trial yet; `kubesweep status {target}` says why")
        best = experiment.status.best
        trial = best.trial if best else "1"
        remark(f"{trial}, the best trial:" if best else "No trial has a result; this is the first:")
    with waiting("Reading the log", shown=not follow):
        texts = opened.follow_logs(trial) if follow else [opened.logs(trial)]
    for text in texts:
        print_lines([text])


def stop(
    target: TargetArgument,
    trial: Annotated[str, Argument(metavar="TRIAL", help="A trial's name or number.", show_default=False)],
    namespace: NamespaceOption = None,
    context: ContextOption = None,
) -> None:
    """Stop one trial, keeping its curve."""
    from kubesweep.targets import open_target

    open_target(target, namespace=namespace, context=context).stop(trial)
    say(f"Asked trial {trial} to stop.")


def export(
    target: TargetArgument,
    format_: Annotated[
        ExportFormat | None, Option("--format", help="Default: by the ending of --to, else json.")
    ] = None,
    to: Annotated[
        str | None, Option(metavar="PATH_OR_URL", help="A path or fsspec URL. Default: standard output.")
    ] = None,
    follow: Annotated[bool, Option("--follow", help="Keep the export up to date until the sweep ends.")] = False,
    front: Annotated[bool, Option("--front", help="Only the trials in status.front.")] = False,
    namespace: NamespaceOption = None,
    context: ContextOption = None,
) -> None:
    """Write a sweep's results as JSON, CSV or TensorBoard events."""
    from kubesweep import targets
    from kubesweep.exports.destinations import check_is_not_source, print_lines, write_lines
    from kubesweep.exports.json_list import json_lines
    from kubesweep.exports.table import csv_lines, csv_lines_as_trials_end
    from kubesweep.results.front import only_front

    format_ = format_ or _format_for(to or "")
    to = None if to == "-" else to
    opened = targets.open_target(target, namespace=namespace, context=context)
    snapshots = targets.follow(opened) if follow else [opened.load()]
    snapshots = map(only_front, snapshots) if front else snapshots
    lines_of = json_lines if format_ is ExportFormat.JSON else csv_lines
    if format_ is ExportFormat.TENSORBOARD:
        _export_events(snapshots, to)
    elif to:
        check_is_not_source(to, target)
        for sweep in snapshots:
            write_lines(to, lines_of(sweep))
    elif follow and not front and format_ is ExportFormat.CSV:
        for line in csv_lines_as_trials_end(snapshots):
            print_lines([line])
    else:
        # Printed output cannot be replaced, so only the last snapshot is printed.
        print_lines(lines_of(deque(snapshots, maxlen=1).pop()))


def _format_for(destination: str) -> ExportFormat:
    suffix = PurePosixPath(destination).suffix.lower()
    if suffix not in ("", ".json", ".csv"):
        raise InputError(f"there is no {suffix} export; end --to in .json or .csv, or choose one with --format")
    return ExportFormat.CSV if suffix == ".csv" else ExportFormat.JSON


def _export_events(snapshots: Iterable["Sweep"], to: str | None) -> None:
    if not to:
        raise InputError("TensorBoard events are a folder of files; name it with --to")
    from kubesweep.exports.tensorboard import TensorBoardExport

    written = sum(map(TensorBoardExport(to).write, snapshots))
    remark(f"Wrote {written:,} new events. See them with: tensorboard --logdir {to}")
