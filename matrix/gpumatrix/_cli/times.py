"""Lengths of time and moments, as people type them."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone

from .._base import UserError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LENGTH = re.compile(r"(\d{1,6}(?:\.\d{1,6})?) ?(s|m|h|d|w|sec|min|(?:second|minute|hour|day|week)s?)")
_EARLIEST = datetime(1970, 1, 1, tzinfo=timezone.utc)


def ago(text: str, flag: str) -> datetime:
    """The moment that lies this long before now."""
    found = _LENGTH.fullmatch(text.strip().lower())
    if not found or not float(found[1]):
        raise UserError(f"{flag}: {text!r} is no length of time, such as 90m, 36h, 2d or 1w")
    now = datetime.now(timezone.utc)
    return now - min(timedelta(**{_UNITS[found[2][0]]: float(found[1])}), now - _EARLIEST)


def past_moment(text: str, flag: str) -> datetime:
    """A length of time ago, or a date with or without a time. Like the records, it is UTC unless it says."""
    if _LENGTH.fullmatch(text.strip().lower()):
        return ago(text, flag)
    try:
        moment = datetime.fromisoformat(text.strip().upper().replace("Z", "+00:00"))
    except ValueError:
        raise UserError(
            f"{flag}: {text!r} is neither a length of time, such as 1d or 36h, nor a date, such as 2026-01-31"
        ) from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
    if moment > datetime.now(timezone.utc):
        raise UserError(f"{flag}: {text!r} lies in the future")
    return max(moment, _EARLIEST)
