"""Every trial trains to its end."""

from kubesweep_api.suggestion import SearchSpec
from kubesweep_suggestion.answer_builder import AnswerBuilder
from kubesweep_suggestion.schedulers.base import Forecast, Scheduler


class FullTraining(Scheduler):
    @staticmethod
    def ladder_for(spec: SearchSpec) -> list[int]:
        return [spec.scheduler.max_steps or 1]

    def decide(self, answer: AnswerBuilder) -> None:
        answer.fill(self.settings.max_steps)

    def forecast(self, trials: int | None) -> Forecast:
        steps = self.settings.max_steps
        return Forecast(brackets=(), trials=trials, steps=trials and steps and trials * steps)


SCHEDULER = FullTraining
