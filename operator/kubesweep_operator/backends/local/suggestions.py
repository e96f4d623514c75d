"""Runs the search in this process, in place of the suggestion service."""

from kubesweep_api.suggestion import SuggestRequest, SuggestResponse
from kubesweep_suggestion.search import Search


class InProcessSuggestions:
    """Serves one sweep, so any cursor names the one search that it holds."""

    _search: Search

    async def __call__(self, algorithm: str, request: SuggestRequest) -> SuggestResponse:
        if request.search is not None:
            self._search = Search(request.search, begun=request.question.next_number > 1)
        self._search.observe(request.trials)
        return SuggestResponse(answer=self._search.decide(request.question), cursor="here")
