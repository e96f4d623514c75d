"""The real time. The simulation gives the reconciler a clock of its own instead."""

from datetime import UTC, datetime


def utc_now() -> datetime:
    return datetime.now(UTC)
