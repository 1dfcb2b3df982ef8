"""Puts files into a folder that may hold other people's, so that neither a kill nor a mistake loses any."""

from __future__ import annotations

import glob
import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .._base import UserError, require_own_page
from .content import SIGNATURE

_DRAFT = ".draft-"
_ABANDONED_AFTER = 3600  # seconds


def write_files(files: Iterable[tuple[str, Iterable[str]]], out: Path) -> None:
    """Each file is complete before any replaces an old one, so a full disk leaves the last table whole."""
    require_own_page(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with _draft_folder(out.resolve()) as drafts:
            written = {}
            for number, (name, chunks) in enumerate(files):
                written[out / name] = Path(drafts, str(number))
                with written[out / name].open("w", encoding="utf-8", newline="") as file:
                    file.writelines(chunks)
            for path, draft in written.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                os.replace(draft, path)
        _remove_stale(out, set(written))
    except OSError as error:
        raise UserError(f"{error.filename2 or out}: cannot be written: {error.strerror}") from None


def _draft_folder(out: Path) -> tempfile.TemporaryDirectory[str]:
    """Beside the site, where a kill leaves nothing that would be published; inside it only if it must."""
    beside = f".{out.name}{_DRAFT}"
    for draft in [*out.glob(f"{_DRAFT}*"), *out.parent.glob(f"{glob.escape(beside)}*")]:
        with suppress(OSError):
            if _is_abandoned(draft) and all(path.name.isdigit() for path in draft.iterdir()):
                shutil.rmtree(draft)
    with suppress(OSError):
        _try_moving(out.parent, out)
        return tempfile.TemporaryDirectory(prefix=f"{beside}{os.getpid()}-", dir=out.parent)
    return tempfile.TemporaryDirectory(prefix=f"{_DRAFT}{os.getpid()}-", dir=out)


def _try_moving(source: Path, out: Path) -> None:
    """Raises OSError across mounts. Nothing else tells a container's volume from a plain folder."""
    with tempfile.TemporaryDirectory(prefix=f".{out.name}{_DRAFT}{os.getpid()}-", dir=source) as trial:
        moved = out / f"{_DRAFT}{os.getpid()}-trial"
        os.mkdir(Path(trial, "0"))
        os.rename(Path(trial, "0"), moved)
        moved.rmdir()


def _is_abandoned(draft: Path) -> bool:
    """Another report may be writing the same site just now."""
    process = draft.name.rpartition(_DRAFT)[2].partition("-")[0]
    is_dead = os.path.isdir("/proc/self") and not os.path.exists(f"/proc/{process}")
    return is_dead or time.time() - draft.stat().st_mtime > _ABANDONED_AFTER


def _remove_stale(out: Path, written: set[Path]) -> None:
    """The badges and side files of stacks that are gone. A file that we did not write stays."""
    for path in {*out.glob("badges/*.svg"), *out.glob("data/*.js")} - written:
        with suppress(OSError):
            with path.open("rb") as file:
                is_ours = SIGNATURE.encode() in file.read(200)
            if is_ours:
                path.unlink()
