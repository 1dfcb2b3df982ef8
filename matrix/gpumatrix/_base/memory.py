"""Keeps what took a download or a resolution to find out. The cache only ever saves time."""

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

from .errors import UserError
from .files import replace_file, sha256_of

_locks: dict[str, threading.Lock] = {}


def remembered(part: str, key: object, find: Callable[[], Any] | None) -> Any:
    """What `find` gives, as JSON holds it. Without `find`, None for what is not known yet.

    Nothing is kept if `find` raises, so it must raise where it has no answer.
    """
    file = _file(part, key)
    with _locks.setdefault(file.name, threading.Lock()):  # two platforms often ask for the same file
        with contextlib.suppress(OSError, ValueError):
            checksum, _, text = file.read_bytes().partition(b"\n")
            if checksum == _checksum(file, text):
                return json.loads(text)
        return remember(part, key, find()) if find else None


def remember(part: str, key: object, value: object) -> Any:
    file, text = _file(part, key), json.dumps(value).encode()
    with contextlib.suppress(UserError):
        replace_file(file, _checksum(file, text) + b"\n" + text)
    return json.loads(text)


def file_key(url: str, sha256: str | None) -> object:
    """A file on an index never changes, while one on disk may be built again."""
    from .index import local_path, shown  # slow to import

    if (path := local_path(url)) and path.is_file():
        status = path.stat()
        return str(path), status.st_size, status.st_mtime_ns
    return sha256 or shown(url)


def hash_on_disk(url: str) -> str | None:
    """The SHA-256 of a file on this machine. None for any other, and for one that cannot be read."""
    from .index import local_path

    if url and (path := local_path(url)) and path.is_file():
        with contextlib.suppress(OSError):
            return str(remembered("hashes", file_key(url, None), lambda: sha256_of(path)))
    return None


def _file(part: str, key: object) -> Path:
    return (
        cache_folder() / part / f"{hashlib.sha256(ascii((__version__, key)).encode()).hexdigest()[:32]}.json"
    )


def _checksum(file: Path, text: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + text).hexdigest().encode()
