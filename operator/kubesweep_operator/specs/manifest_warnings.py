"""Warnings about a manifest that is valid but probably not what its author meant."""

import re
from collections.abc import Iterator

from kubesweep_api.experiment import ExperimentSpec
from kubesweep_api.placeholders import PLACEHOLDER, strings_in

_LIKE_A_TEST_METRIC = re.compile(r"(?<![a-z])(test|holdout|held_?out)(?![a-z])", re.IGNORECASE)
_LIKE_A_PLACEHOLDER = re.compile(r"\$\{(?:\w+\.)?([\w.-]{1,63})\}")


def spec_warnings(spec: ExperimentSpec) -> Iterator[str]:
    if _LIKE_A_TEST_METRIC.search(metric := spec.objective.metric):
        yield (
            f"the objective {metric!r} is named like a test metric, and tuning on test data overstates the winner; "
            "tune on a validation metric and name this one as objective.holdout"
        )
    if spec.checkpoints and not spec.can_pause and spec.scheduler.name in ("asha", "hyperband", "freeze-thaw"):
        yield (
            f"trials are stopped instead of paused, because saves on {spec.trial.nodes} nodes cannot be watched; "
            "to pause them, pass the script ${trial.pauseAt} and have it save and exit at that step"
        )
    text = "\n".join(string for _, string in strings_in(spec.template))
    used = {name.partition("[")[0] for name in PLACEHOLDER.findall(text)}
    unused = {parameter.name for parameter in spec.parameters if f"params.{parameter.name}" not in used}
    for lookalike in _LIKE_A_PLACEHOLDER.finditer(PLACEHOLDER.sub("", text)):
        if (name := lookalike[1]) in unused:
            unused.remove(name)
            yield f"{lookalike[0]} is no placeholder and is left as it is; for the parameter, write ${{params.{name}}}"
