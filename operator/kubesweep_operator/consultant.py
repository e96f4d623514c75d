"""One experiment's conversation with its suggestion service, in which each change is told once."""

import asyncio
from collections.abc import Awaitable, Callable

from kubesweep_api.ranking import record_of
from kubesweep_api.suggestion import Answer, Question, SearchSpec, SuggestRequest, SuggestResponse
from kubesweep_operator.backend import Unavailable
from kubesweep_operator.books import Books
from kubesweep_operator.timers import Backoff

# A pass waits this long for an answer, then sees to its other duties and is woken when the answer comes.
PATIENCE_SECONDS = 0.25
UNLIMITED_TRIALS = 100_000
FIRST_REVIEW_AT = 20


class CursorLost(Exception):
    """The service no longer holds the history that the cursor named."""


# Takes the algorithm's name and a request. Raises CursorLost, Unavailable or Mistake.
Suggest = Callable[[str, SuggestRequest], Awaitable[SuggestResponse]]


class Consultant:
    def __init__(self, books: Books, search: SearchSpec, suggest: Suggest, wake: Callable[[], None]) -> None:
        self.outage = Backoff(longest=5)
        self.exhausted = False
        self._books = books
        self._search = search
        self._suggest = suggest
        self._wake = wake
        self._cursor: str | None = None
        self._deletions = books.ledger.deletions
        self._pending: tuple[Question, int, asyncio.Task[Answer]] | None = None
        # The ledger's count of turning points when the service last had nothing to say, and whether a slot was free.
        self._quiet_at: tuple[int, bool] | None = None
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
        return self._quiet_at == (self._books.ledger.turning_points, True)

    @property
    def review_is_current(self) -> bool:
        return self._reviewed_at[0] == self._books.ledger.turning_points

    def ask_for_work(self) -> None:
        """Starts a request, unless the last answer still stands."""
        books, ledger = self._books, self._books.ledger
        slots = books.free_slots
        told_all = self._quiet_at is not None and self._quiet_at[0] == ledger.turning_points
        if self.has_nothing_to_start or (slots == 0 and (told_all or books.spec.scheduler.name == "none")):
            return
        # Reviews come at doubling sizes, so that all of them together cost about as much as the last.
        self._ask(slots, review=ledger.configurations >= max(2 * self._reviewed_at[1], FIRST_REVIEW_AT))

    def ask_for_review(self) -> None:
        if not self.review_is_current:
            self._ask(0, review=True)

    async def answer(self) -> tuple[Question, Answer] | None:
        """The answer to the request under way, if it comes soon. Raises `Mistake` if the search cannot work."""
        if self._pending is None:
            return None
        question, turning_points, task = self._pending
        if not task.done():
            await asyncio.wait([task], timeout=PATIENCE_SECONDS)
        if not task.done():
            task.remove_done_callback(self._wake_on_answer)
            task.add_done_callback(self._wake_on_answer)
            return None
        self._pending = None
        try:
            answer = task.result()
        except Unavailable as error:
            self.outage.fail(str(error), self._books.timers)
            return None
        self.outage.clear()
        self.exhausted = answer.exhausted
        self._warnings[question.review] = answer.warnings
        had_a_slot = question.slots > 0 or self._quiet_at == (turning_points, True)
        self._quiet_at = None if answer.decisions else (turning_points, had_a_slot)
        if question.review:
            self._reviewed_at = turning_points, question.next_number - 1
        return question, answer

    def close(self) -> None:
        if self._pending is not None:
            self._pending[2].cancel()

    def _wake_on_answer(self, _: object) -> None:
        self._wake()

    def _ask(self, slots: int, *, review: bool) -> None:
        books, ledger = self._books, self._books.ledger
        if self._pending is not None or not self.outage.ready(books.timers):
            return
        new_trials = max((books.spec.budget.trials or UNLIMITED_TRIALS) - ledger.configurations, 0)
        question = Question(slots=slots, new_trials=new_trials, next_number=ledger.next_number, review=review)
        request = self._request(question)
        self._pending = question, ledger.turning_points, asyncio.create_task(self._converse(request))

    async def _converse(self, request: SuggestRequest) -> Answer:
        algorithm = self._search.algorithm.name
        try:
            response = await self._suggest(algorithm, request)
        except CursorLost:
            response = await self._suggest(algorithm, self._request(request.question))
        self._cursor = response.cursor
        return response.answer

    def _request(self, question: Question) -> SuggestRequest:
        ledger = self._books.ledger
        # A cursor is spent by its use: if this request fails, the next one tells everything.
        cursor = self._cursor if self._deletions == ledger.deletions else None
        self._cursor, self._deletions = None, ledger.deletions
        numbers = sorted(ledger.untold if cursor else ledger.trials.keys() - ledger.reruns)
        ledger.untold = set()
        records = tuple(record_of(ledger.trials[number], ledger.spec.objective) for number in numbers)
        return SuggestRequest.model_construct(
            search=None if cursor else self._search, cursor=cursor, trials=records, question=question
        )
