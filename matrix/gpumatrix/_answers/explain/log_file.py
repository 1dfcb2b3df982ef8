"""Reads a log of any size and encoding as blocks of text."""

from __future__ import annotations

import codecs
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..._base import UserError

LIMIT = 256 * 2**20
BLOCK = 2**18
_SAMPLE = 4096
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9")
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"%PDF-")
#: The control characters that no terminal program prints.
_BINARY = dict.fromkeys([*range(1, 7), *range(16, 27), *range(28, 32)])


def read_log(name: str) -> Iterator[str]:
    """`-` is standard input."""
    try:
        if name == "-":
            if sys.stdin is None:
                raise UserError("standard input: is closed; give a log file, or pipe one in")
            yield from _decoded(sys.stdin.buffer, "standard input")
            return
        path = Path(name)
        if path.stat().st_size > LIMIT:
            raise _too_large(name)
        with path.open("rb") as file:
            yield from _decoded(file, name)
    except OSError as error:
        raise UserError(f"{name}: cannot be read: {error.strerror}") from None


def _decoded(file: BinaryIO, name: str) -> Iterator[str]:
    data = file.read(BLOCK)
    encoding = json.detect_encoding(data)  # only ASCII words are looked for, so no code page is guessed
    _refuse_binary(data, encoding, name)
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    size, blank = 0, True
    while data:
        size += len(data)
        if size > LIMIT:
            raise _too_large(name)
        # Zeros remain where PowerShell's `>>` appended UTF-16 to a UTF-8 file, or a crash left a hole.
        text = decoder.decode(data).replace("\0", "").replace("\ufffd", "")
        blank = blank and not text.strip()
        yield text
        data = file.read(BLOCK)
    if blank:
        raise UserError(f"{name}: is empty; give the program's output, with what it wrote to stderr")


def _refuse_binary(start: bytes, encoding: str, name: str) -> None:
    if start.startswith(_PACKED):
        raise UserError(f"{name}: is a compressed binary file, not a text log; unpack it first")
    text = start[:_SAMPLE].decode(encoding, errors="replace")
    controls = len(text) - len(text.translate(_BINARY))
    if encoding.endswith(("-le", "-be")) and start[:_SAMPLE].count(0) < len(text) // 4:
        controls = len(text)  # a header with a zero in it: UTF-16 has one beside each ASCII letter
    if start.startswith(_PICTURES) or "\0" in text[:8] or controls > max(2, len(text) // 50):
        raise UserError(f"{name}: is a binary file, not a text log")


def _too_large(name: str) -> UserError:
    return UserError(f"{name}: is larger than the limit of {LIMIT // 2**20} MiB; give its last part")
