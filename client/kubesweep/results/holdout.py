"""Keeps the holdout out of text that a trial printed."""

import re

from kubesweep_api.search import Objective


def without_holdout(text: str, objective: Objective) -> str:
    """A script may print its holdout in any form, so every decimal goes, and any number that follows its name."""
    if objective.holdout is None:
        return text
    named = re.sub(rf"({re.escape(objective.holdout)}\W{{1,8}})[\d.]+", r"\1…", text)
    return re.sub(r"(?<!\d)\d*\.\d+", "…", named)
