"""What lies in a suite's root, so that a run can show that a folder it did not look at is no longer there."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from .fingerprint import files_under
from .model import Run

_MOST_ENTRIES = 500


def list_root(root: Path) -> tuple[str, ...]:
    """A hash for each file and folder. One that holds only caches, as after `git mv`, does not count."""
    try:
        names = os.listdir(root)
    except OSError:
        return ()
    if len(names) > _MOST_ENTRIES:
        return ()
    kept = (name for name in names if not os.path.isdir(root / name) or any(files_under(root / name)))
    return tuple(sorted({_short_hash(name) for name in kept}))


def has_left_root(run: Run, file: str) -> bool:
    """Whether the run shows that this file's top folder, or this file of the root, does not exist."""
    return bool(run.in_root) and _short_hash(file.partition("/")[0]) not in run.in_root


def _short_hash(name: str) -> str:
    """Too short to give a name away. Where two names share one, old checks only stay longer."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:4]
