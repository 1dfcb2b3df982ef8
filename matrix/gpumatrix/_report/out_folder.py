"""Puts files into a folder that may hold other people's, so that neither a kill nor a mistake loses any."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .._base import UserError
from .content import SIGNATURE

_DRAFT = ".draft-"
#: Every page that gpumatrix has ever written says so.
_PAGE_SIGNATURE = b"Built by gpumatrix from run records"
_ABANDONED_AFTER = 3600  # seconds


def require_own_page(out: Path) -> None:
    page = out / "index.html"
    with suppress(OSError):
        text = page.read_bytes()
        if text.strip() and _PAGE_SIGNATURE not in text:
            raise UserError(
                f"{page}: was not written by gpumatrix, so it is left alone. "
                "Choose another folder with --out, or delete the file"
            )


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
    for draft in out.glob(f"{_DRAFT}*"):
        _remove_draft(draft)
    with suppress(OSError):
        for draft in (path for path in out.parent.iterdir() if path.name.startswith(beside)):
            if _is_abandoned(draft):
                _remove_draft(draft)
        if not os.path.ismount(out) and out.parent.stat().st_dev == out.stat().st_dev:
            return tempfile.TemporaryDirectory(prefix=f"{beside}{os.getpid()}-", dir=out.parent)
    return tempfile.TemporaryDirectory(prefix=_DRAFT, dir=out)


def _is_abandoned(draft: Path) -> bool:
    """Another report may be writing the same site just now."""
    process = draft.name.rpartition(_DRAFT)[2].partition("-")[0]
    is_dead = os.path.isdir("/proc/self") and not os.path.exists(f"/proc/{process}")
    return is_dead or time.time() - draft.stat().st_mtime > _ABANDONED_AFTER


def _remove_draft(folder: Path) -> None:
    with suppress(OSError):
        if all(path.name.isdigit() for path in folder.iterdir()):
            shutil.rmtree(folder)


def _remove_stale(out: Path, written: set[Path]) -> None:
    """The badges and side files of stacks that are gone. A file that we did not write stays."""
    for path in {*out.glob("badges/*.svg"), *out.glob("data/*.js")} - written:
        with suppress(OSError):
            with path.open("rb") as file:
                is_ours = SIGNATURE.encode() in file.read(200)
            if is_ours:
                path.unlink()
