"""Reading the small text files that users hand us, and replacing files without losing any."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from .errors import RunError, UserError

#: What Windows saves as "ANSI" in the West, Russia, China, Japan and Korea.
_CODE_PAGES = ["cp1252", "cp1251", "gb18030", "cp932", "cp949"]


def text_encoding(data: bytes) -> str:
    """Unicode needs no guess, and so no library, which a box without the `matrix` extra lacks."""
    with suppress(UnicodeDecodeError):
        data.decode(unicode := json.detect_encoding(data))
        return unicode
    import chardet

    return str(
        chardet.detect(data, max_bytes=len(data), include_encodings=_CODE_PAGES)["encoding"] or "ascii"
    )


def read_text(path: Path, *, limit: int = 2**20) -> str:
    """The file's text with plain newlines, whatever its encoding and byte order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    return decode(data, path, limit)


def decode(data: bytes, path: object, limit: int) -> str:
    if len(data) > limit:
        raise UserError(f"{path}: is larger than the limit of {limit / 2**20:g} MiB")
    text = data.decode(text_encoding(data), errors="replace")
    if "\0" in text:
        raise UserError(f"{path}: is not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def replace_file(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}") from None


def sha256_of(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while part := file.read(2**20):
            hashed.update(part)
    return hashed.hexdigest()


def require_writable(*folders: Path) -> None:
    for folder in folders:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            cause = "it is a file, not a folder" if os.path.isfile(folder) else error.strerror
            kind = RunError if error.errno in (errno.ENOSPC, errno.EDQUOT) else UserError
            raise kind(f"{folder}: cannot be written into: {cause}") from None
