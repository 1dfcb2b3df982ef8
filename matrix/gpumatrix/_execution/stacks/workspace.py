"""The folder that holds all that runs leave behind."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

#: Takes a line that says what is being done.
Progress = Callable[[str], None]

_KEPT_DAYS = {"envs": 14, "checkouts": 14, "staged": 14, "inherited": 14, "jobs": 60, "scratch": 2}


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Workspace:
    """Any number of processes may use one at the same time."""

    folder: Path
    wheelhouse: Path | None = None  # the only source of packages, if there is one
    resuming: bool = False  # stacks keep the versions of the run that is resumed

    @classmethod
    def under(cls, root: Path, wheelhouse: Path | None = None) -> Workspace:
        return cls(root / ".gpumatrix", wheelhouse)

    def part(self, name: str) -> Path:
        path = self.folder / name
        path.mkdir(parents=True, exist_ok=True)
        if not (ignore := self.folder / ".gitignore").exists():
            ignore.write_text("*\n", encoding="utf-8")
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(dir=self.part("scratch")))
        try:
            yield folder
        finally:
            _remove(folder)

    def made_once(self, part: str, key: str, fill: Callable[[Path], object]) -> Path:
        """A folder that appears whole or not at all. It needs no lock, since every maker makes the same."""
        folder = self.part(part) / key
        if not folder.is_dir():
            with self.scratch() as scratch:
                (draft := scratch / key).mkdir()
                fill(draft)
                try:
                    draft.rename(folder)
                except OSError:
                    if not folder.is_dir():
                        raise
        mark_used(folder)
        return folder

    @contextmanager
    def locked(self, name: str, progress: Progress | None = None) -> Iterator[None]:
        """The OS releases the lock when its holder dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.part("locks") / name)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if progress:
                progress("waiting for another run")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def prune(self) -> None:
        """Deletes what can be made again and has long been unused. Records always stay."""
        for part, days in _KEPT_DAYS.items():
            for entry in (self.folder / part).glob("*"):
                with suppress(OSError):
                    if entry.is_dir() and time.time() - entry.stat().st_mtime > days * 86400:
                        with self.scratch() as scratch:
                            entry.rename(scratch / "old")  # nobody must find half of it


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if os.name == "nt" and folder.exists():  # Windows keeps read-only files, such as git's objects
        with suppress(OSError):
            for path in folder.rglob("*"):
                path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def mark_used(folder: Path) -> None:
    with suppress(OSError):  # another user's, in a shared workspace
        os.utime(folder)
