"""Reading the small text files that users hand us, and replacing files without losing any."""

from __future__ import annotations

import errno
import hashlib
import os
import tempfile
import uuid
from pathlib import Path

from .errors import RunError, UserError

#: Unicode, and what Windows saves as "ANSI" in the West, Russia, China, Japan and Korea.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 gb18030 cp932 cp949"


def text_encoding(data: bytes, path: object) -> str:
    import chardet  # slow to import

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split())
    if found["encoding"] is None:
        raise UserError(f"{path}: is not a text file")
    return found["encoding"]


def read_bytes(path: Path, limit: int = 2**20) -> bytes:
    try:
        with path.open("rb") as file:
            return within_limit(file.read(limit + 1), path, limit)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None


def within_limit(data: bytes, path: object, limit: int) -> bytes:
    if len(data) > limit:
        raise UserError(f"{path}: is larger than the limit of {limit / 2**20:g} MiB")
    return data


def read_text(path: Path, *, limit: int = 2**20) -> str:
    return decode(read_bytes(path, limit), path)


def decode(data: bytes, path: object) -> str:
    """With plain newlines, whatever the encoding and byte order mark."""
    return data.decode(text_encoding(data, path), errors="replace").replace("\r\n", "\n").replace("\r", "\n")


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
