"""Keeps what took a download or a resolution to find out."""

from __future__ import annotations

import contextlib
import hashlib
import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_gpumatrix._core import cache_folder
from pytest_gpumatrix._version import __version__

from ...._base import UserError, replace_file
from ...._base.index import local_path, shown

_locks: dict[Path, threading.Lock] = {}


def remembered(part: str, key: object, find: Callable[[], Any] | None) -> Any:
    """What `find` gives, as JSON holds it. Without `find`, None for what is not known yet."""
    name = hashlib.sha256(ascii((__version__, key)).encode()).hexdigest()[:32]
    file = cache_folder() / part / f"{name}.json"
    with _locks.setdefault(file, threading.Lock()):  # two platforms often ask for the same file
        with contextlib.suppress(OSError, ValueError):
            return json.loads(file.read_bytes())
        if find is None:
            return None
        text = json.dumps(find())
        with contextlib.suppress(UserError):  # a read-only cache only costs time
            replace_file(file, text)
        return json.loads(text)


def file_key(url: str, sha256: str | None) -> object:
    """A file on an index never changes, while one on disk may be built again."""
    if (path := local_path(url)) and path.is_file():
        status = path.stat()
        return str(path), status.st_size, status.st_mtime_ns
    return sha256 or shown(url)
