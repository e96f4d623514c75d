"""One generation of an experiment's spec, and the values derived from it. Steps read this and cannot change it."""

from dataclasses import dataclass
from functools import cached_property

from kubesweep_api.experiment import Experiment, ExperimentSpec
from kubesweep_operator.interface import Layout
from kubesweep_operator.specs.render import revision_of


@dataclass(frozen=True)
class Sweep:
    experiment: Experiment
    layout: Layout

    @property
    def spec(self) -> ExperimentSpec:
        return self.experiment.spec

    @cached_property
    def revision(self) -> str:
        return revision_of(self.spec)

    @property
    def reuses_workers(self) -> bool:
        return self.spec.trial.reuses_pods and self.layout.reuses_workers
