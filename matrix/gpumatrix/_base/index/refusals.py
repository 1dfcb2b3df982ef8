"""Asks an index whether it answers at all, since an installer passes over one that does not."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from .locations import NotFound, Unreachable, local_path
from .pip_settings import PipSettings

_MOST_NAMES = 30


def probe(url: str, settings: PipSettings) -> Unreachable | None:
    """What goes wrong as the URL is asked for. None for a place on this machine."""
    if local_path(url):
        return None
    from .client import request  # it needs unearth

    try:
        request(url, settings, {}).close()
    except Unreachable as error:
        return error
    return None


def refusal(index: str, names: Iterable[str], settings: PipSettings, counts_403: bool) -> str:
    """Why the index turns us away; empty if it does not. A bucket says 403 for a package that it lacks."""
    error = None
    for name in itertools.islice(names, _MOST_NAMES):
        error = probe(f"{index.rstrip('/')}/{name}/", settings)
        if not (isinstance(error, NotFound) and error.status == 403 and counts_403):
            return str(error) if error and error.status == 401 else ""
    return str(error or "")
