"""The order of runs in time."""

from __future__ import annotations

import time
from datetime import datetime, timedelta, timezone
from functools import lru_cache

from .model import Run

#: Machines' clocks may differ by this much.
_SKEW = timedelta(minutes=10)


def time_text(moment: datetime) -> str:
    """As `Run.started` has it, so that the two compare as text."""
    return moment.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def is_in_future(run: Run) -> bool:
    return run.started > _latest_start(int(time.time()))


@lru_cache(maxsize=1)
def _latest_start(now: int) -> str:
    return time_text(datetime.fromtimestamp(now, timezone.utc) + _SKEW)


def run_order(run: Run) -> tuple[bool, str, str]:
    """A sort key, oldest first. A date in the future is wrong, and must not outrank the runs that follow."""
    return not is_in_future(run), run.started, run.id
