"""The limit on each caller's rate of requests."""

import pytest
from aiohttp import web

from kubesweep_operator.backends.kubernetes.callers import RateLimit


def test_one_caller_cannot_use_up_anothers_rate():
    limit = RateLimit(per_second=1e-6, burst=1)
    limit.charge("noisy")

    with pytest.raises(web.HTTPTooManyRequests):
        limit.charge("noisy")
    limit.charge("quiet")
