"""Opens a package's file, here or on a server."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import IO

from .locations import local_path
from .pip_settings import PipSettings


def open_url(url: str, settings: PipSettings) -> AbstractContextManager[IO[bytes]]:
    """A file to seek in. A server without range requests costs a temporary copy of the whole."""
    if path := local_path(url):
        return path.open("rb")
    from .ranges import open_remote  # it needs unearth

    return open_remote(url, settings)
