"""Bytes by offset, from a file on disk or from a member of a zip archive."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable
from typing import IO, Protocol

_CHUNK = 2**18
_KEPT_CHUNKS = 64


class Corrupt(Exception):
    """What is wrong with a binary or an archive, worded to follow its name."""


class Source(Protocol):
    size: int

    def read(self, offset: int, count: int) -> bytes:
        """Exactly `count` bytes, or raises `Corrupt`."""


def check_range(source: Source, offset: int, count: int, what: str = "its headers") -> None:
    if offset + count > source.size:
        raise Corrupt(
            f"is cut off or corrupt: it has {source.size:,} bytes, and {what} would end at {offset + count:,}"
        )


class FileSource:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)

    def read(self, offset: int, count: int) -> bytes:
        check_range(self, offset, count)
        self._file.seek(offset)
        data = self._file.read(count)
        if len(data) < count:
            raise Corrupt("became shorter while it was read")
        return data


class StreamSource:
    """Reads forward and remembers the last 16 MiB. Going back further starts the stream again."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream = stream
        self.size = size
        self._chunks: deque[bytes] = deque(maxlen=_KEPT_CHUNKS)
        self._chunks_read = 0
        self._verified = False
        self._reserved: dict[int, bytes] = {}
        self._watcher: Callable[[int, bytes], None] | None = None

    def watch(self, watcher: Callable[[int, bytes], None]) -> None:
        """It is given the offset and the bytes of each chunk, from those that are remembered on."""
        self._watcher = watcher
        watcher(self.kept_from, b"".join(self._chunks))

    def reserve(self, offset: int, count: int) -> None:
        """Remembers the chunks of a small part that lies ahead, however far the stream reads past it."""
        for number in range(offset // _CHUNK, (offset + min(count, _CHUNK)) // _CHUNK + 1):
            self._reserved[number] = self._chunk(number) if number < self._chunks_read else b""

    @property
    def kept_from(self) -> int:
        return (self._chunks_read - len(self._chunks)) * _CHUNK

    def read(self, offset: int, count: int) -> bytes:
        check_range(self, offset, count)
        parts = []
        while count:
            number, within = divmod(offset, _CHUNK)
            parts.append(self._chunk(number)[within : within + count])
            offset, count = offset + len(parts[-1]), count - len(parts[-1])
        return b"".join(parts)

    def find(self, needle: bytes, start: int, stop: int) -> int | None:
        """The next place of a word that is aligned to its own length, and so lies within one chunk."""
        while start < stop:
            number, within = divmod(start, _CHUNK)
            if (place := self._chunk(number).find(needle, within)) >= 0:
                return number * _CHUNK + place
            start = (number + 1) * _CHUNK
        return None

    def verify(self) -> None:
        """A zip member's checksum is tested when its last byte is read."""
        if self.size and not self._verified:
            self.read(self.size - 1, 1)

    def _chunk(self, number: int) -> bytes:
        if reserved := self._reserved.get(number):
            return reserved
        if number * _CHUNK < self.kept_from:
            self.verify()  # cheaper from here than from the start
            self._stream.seek(0)
            self._chunks.clear()
            self._chunks_read = 0
        while self._chunks_read <= number:
            left = self.size - self._chunks_read * _CHUNK
            chunk = self._stream.read(_CHUNK)
            if len(chunk) != min(_CHUNK, left):
                raise Corrupt("is cut off or corrupt: it is shorter than the archive says")
            self._chunks.append(chunk)
            if self._chunks_read in self._reserved:
                self._reserved[self._chunks_read] = chunk
            if self._watcher:
                self._watcher(self._chunks_read * _CHUNK, chunk)
            self._chunks_read += 1
            self._verified |= left <= _CHUNK
        return self._chunks[number - self._chunks_read]
