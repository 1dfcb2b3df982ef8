"""Tells the site's page from a stranger's. A run asks before its tests, without loading the report's code."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from .errors import UserError

#: Every page that gpumatrix has ever written says so.
_PAGE_SIGNATURE = b"Built by gpumatrix from run records"


def require_own_page(out: Path) -> None:
    page = out / "index.html"
    with suppress(OSError):
        text = page.read_bytes()
        if text.strip() and _PAGE_SIGNATURE not in text:
            raise UserError(
                f"{page}: was not written by gpumatrix, so it is left alone. "
                "Choose another folder with --out, or delete the file"
            )
