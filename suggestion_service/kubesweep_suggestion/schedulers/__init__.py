"""Schedulers decide how long each trial trains. To add one, write a file like `median.py` and list it here."""

from kubesweep_suggestion.schedulers import asha, freeze_thaw, hyperband, median, none, pbt
from kubesweep_suggestion.schedulers.base import Scheduler

SCHEDULERS: dict[str, type[Scheduler]] = {
    "none": none.FullTraining,
    "asha": asha.Asha,
    "freeze-thaw": freeze_thaw.FreezeThaw,
    "hyperband": hyperband.Hyperband,
    "median": median.Median,
    "pbt": pbt.PopulationBasedTraining,
}
