"""One experiment's conversation with its suggestion service, in which each change is told once."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic

from kubesweep_api.ranking import record_of
from kubesweep_api.suggestion import Answer, Question, SearchSpec, Start, Stop, SuggestRequest, SuggestResponse
from kubesweep_operator.interface import Unavailable
from kubesweep_operator.state.sweep import SweepState
from kubesweep_operator.state.timers import Backoff

# A pass waits this long for an answer, then sees to its other duties and is woken when the answer comes.
PATIENCE_SECONDS = 0.25
# A service that takes longer than this is asked for the next trial ahead of time. A quicker one is asked when a slot
# is free, which costs next to nothing and lets it see the result that freed the slot.
SLOW_SECONDS = 0.05
# More free slots are filled over several passes, so that the first pods do not wait for the last Trials.
LARGEST_BATCH = 32
UNLIMITED_TRIALS = 100_000
FIRST_REVIEW_AT = 20


class CursorLost(Exception):
    """The service no longer holds the history that the cursor named."""


# Takes the algorithm's name and a request. Raises CursorLost, Unavailable or Mistake.
Suggest = Callable[[str, SuggestRequest], Awaitable[SuggestResponse]]


@dataclass(frozen=True, slots=True, kw_only=True)
class _Inquiry:
    question: Question
    # The trials's count of them when the question was asked.
    turning_points: int
    # Asked for a slot that is not free yet.
    ahead: bool
    # The trials that were running past a rung then, each with that rung.
    at_rung: frozenset[tuple[int, int | None]]
    task: asyncio.Task[Answer]


class SuggestionRequester:
    def __init__(self, sweep: SweepState, search: SearchSpec, suggest: Suggest, wake: Callable[[], None]) -> None:
        self.outage = Backoff(longest=5)
        self.exhausted = False
        self._sweep = sweep
        self._search = search
        self._suggest = suggest
        self._wake = wake
        self._cursor: str | None = None
        self._deletions = sweep.trials.deletions
        self._pending: _Inquiry | None = None
        self._has_answered = self._is_slow = False
        self._fetched_ahead: _Inquiry | None = None
        # The trials's count of turning points when the service last had nothing to say, and whether a slot was free.
        self._quiet_at: tuple[int, bool] | None = None
        self._judged: frozenset[tuple[int, int | None]] = frozenset()
        self._reviewed_at: tuple[int, int] = (-1, 0)
        self._warnings: dict[bool, dict[str, str]] = {False: {}, True: {}}

    @property
    def warnings(self) -> dict[str, str]:
        return self._warnings[True] | self._warnings[False]

    @property
    def thinking(self) -> bool:
        return self._pending is not None

    @property
    def has_nothing_to_start(self) -> bool:
        return self._quiet_at == (self._sweep.trials.turning_points, True)

    @property
    def review_is_current(self) -> bool:
        return self._reviewed_at[0] == self._sweep.trials.turning_points

    def undecided(self) -> set[int]:
        """The trials that have reached a rung since the last answer, and that the next one may promote."""
        return set() if self.outage.problem else {number for number, _ in self._at_rung() - self._judged}

    def ask_for_work(self, steps_left: float | None) -> None:
        """Starts a request, unless the last answer still stands."""
        sweep, trials = self._sweep, self._sweep.trials
        slots = min(sweep.free_slots, LARGEST_BATCH)
        if self.has_nothing_to_start or self._spare():
            return
        # Reviews come at doubling sizes, so that all of them together cost about as much as the last.
        # The first request has none: after a takeover, free slots have waited long enough.
        review = self._has_answered and trials.configurations >= max(2 * self._reviewed_at[1], FIRST_REVIEW_AT)
        told_all = self._quiet_at is not None and self._quiet_at[0] == trials.turning_points
        if slots:
            self._ask(slots, steps_left, review=review)
        elif self._is_slow and sweep.spec.parallelism > 1 and not self.undecided():
            # At parallelism 1 every suggestion sees every result, which makes a search repeatable.
            fetched = self._fetched_ahead
            if not fetched or (fetched.turning_points, fetched.question.next_number) != self._moment():
                self._ask(1, steps_left, review=review, ahead=True)
        elif self.undecided() or (not told_all and sweep.spec.scheduler.name != "none"):
            self._ask(0, steps_left, review=review)

    def ask_for_review(self) -> None:
        """For a search that is over."""
        self._fetched_ahead = None
        if not self.review_is_current:
            self._ask(0, None, review=True)

    async def answer(self) -> tuple[Question, Answer] | None:
        """The answer to the request under way, if it comes soon. Raises `Mistake` if the search cannot work."""
        if spare := self._spare():
            return spare
        if (inquiry := self._pending) is None:
            return None
        if not (inquiry.task.done() or inquiry.ahead):
            await asyncio.wait([inquiry.task], timeout=PATIENCE_SECONDS)
        if not inquiry.task.done():
            inquiry.task.remove_done_callback(self._wake_on_answer)
            inquiry.task.add_done_callback(self._wake_on_answer)
            return None
        self._pending = None
        try:
            answer = inquiry.task.result()
        except Unavailable as error:
            self.outage.fail(str(error), self._sweep.timers)
            return None
        self._remember(inquiry, answer)
        if inquiry.ahead:
            answer = answer.replace(decisions=tuple(stop for stop in answer.decisions if isinstance(stop, Stop)))
        return inquiry.question, answer

    def close(self) -> None:
        if self._pending is not None:
            self._pending.task.cancel()

    def _at_rung(self) -> frozenset[tuple[int, int | None]]:
        trials = self._sweep.trials
        return frozenset((number, trials.by_number[number].allotted_steps) for number in trials.at_rung)

    def _moment(self) -> tuple[int, int]:
        return self._sweep.trials.turning_points, self._sweep.trials.next_number

    def _spare(self) -> tuple[Question, Answer] | None:
        """A fresh configuration that was fetched ahead, if a slot is free and nothing has been started since."""
        # A trial at a rung gets its own answer, or it would lose its slot and its process to a new one unjudged.
        fetched = None if self.undecided() else self._fetched_ahead
        if not (fetched and self._sweep.free_slots and fetched.question.next_number == self._sweep.trials.next_number):
            return None
        starts = tuple(
            start for start in fetched.task.result().decisions if isinstance(start, Start) and not start.parent
        )
        return (fetched.question, Answer(decisions=starts)) if starts else None

    def _remember(self, inquiry: _Inquiry, answer: Answer) -> None:
        question, turning_points = inquiry.question, inquiry.turning_points
        self.outage.clear()
        self._has_answered = True
        if question.slots:
            self.exhausted = answer.exhausted
        self._warnings[question.review] = answer.warnings
        had_a_slot = question.slots > 0 or self._quiet_at == (turning_points, True)
        self._quiet_at = None if answer.decisions else (turning_points, had_a_slot)
        if question.review:
            self._reviewed_at = turning_points, question.next_number - 1
        if inquiry.ahead:
            self._fetched_ahead = inquiry
        else:
            self._judged = inquiry.at_rung

    def _wake_on_answer(self, _: object) -> None:
        self._wake()

    def _ask(self, slots: int, steps_left: float | None, *, review: bool, ahead: bool = False) -> None:
        sweep, trials = self._sweep, self._sweep.trials
        if self._pending is not None or not self.outage.ready(sweep.timers):
            return
        new_trials = max((sweep.spec.budget.trials or UNLIMITED_TRIALS) - trials.configurations, 0)
        question = Question(
            slots=slots, new_trials=new_trials, next_number=trials.next_number, steps_left=steps_left, review=review
        )
        task = asyncio.create_task(self._converse(self._request(question)))
        self._pending = _Inquiry(
            question=question, turning_points=trials.turning_points, ahead=ahead, at_rung=self._at_rung(), task=task
        )

    async def _converse(self, request: SuggestRequest) -> Answer:
        algorithm, began = self._search.algorithm.name, monotonic()
        try:
            response = await self._suggest(algorithm, request)
        except CursorLost:
            response = await self._suggest(algorithm, self._request(request.question))
        self._cursor = response.cursor
        if request.question.slots and not request.question.review:
            self._is_slow = monotonic() - began > SLOW_SECONDS * request.question.slots
        return response.answer

    def _request(self, question: Question) -> SuggestRequest:
        trials = self._sweep.trials
        # A cursor is spent by its use: if this request fails, the next one tells everything.
        cursor = self._cursor if self._deletions == trials.deletions else None
        self._cursor, self._deletions = None, trials.deletions
        numbers = sorted(trials.untold if cursor else trials.by_number.keys() - trials.reruns)
        trials.untold = set()
        records = tuple(record_of(trials.by_number[number], trials.spec.objective) for number in numbers)
        return SuggestRequest.model_construct(
            search=None if cursor else self._search, cursor=cursor, trials=records, question=question
        )
