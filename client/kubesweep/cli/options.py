"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ManifestArgument = Annotated[Path, Argument(metavar="FILE", help="An Experiment manifest.", show_default=False)]
TargetArgument = Annotated[
    str,
    Argument(
        metavar="TARGET",
        help="An experiment in the cluster, the folder of a local run, or an exported JSON file.",
        show_default=False,
    ),
]
NamespaceOption = Annotated[
    str | None, Option("--namespace", "-n", help="The experiment's namespace. Default: that of the context.")
]
ContextOption = Annotated[str | None, Option("--context", help="The kubeconfig context. Default: the current one.")]
