"""HTTP with the user's pip settings: certificates, proxy, credentials and time limit."""

from __future__ import annotations

import base64
import functools
import http.client
import io
import netrc
import os
import re
import shutil
import ssl
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from pytest_gpumatrix._version import __version__

from ..errors import RunError
from .pip_settings import PipSettings

_READ_OVER = 2**20  # skipping less than this is cheaper than a new request


class Unreachable(RunError):
    """A fault of the network or the server, never of a package."""


class NotFound(Unreachable):
    """The server answers, and does not have it."""


def shown(url: str) -> str:
    """The URL without its credentials and query."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url)


def local_path(location: str) -> Path | None:
    """The file or folder that a path or a file: URL names."""
    if re.match("https?://", location, re.IGNORECASE):
        return None
    if not location.lower().startswith("file:"):
        return Path(location)
    parts = urlsplit(location)
    share = "" if parts.netloc in {"", "localhost"} else f"//{parts.netloc}"
    return Path(urllib.request.url2pathname(share + parts.path))


@contextmanager
def network_errors(url: str) -> Iterator[None]:
    try:
        yield
    except urllib.error.HTTPError as error:
        error.close()
        kind = NotFound if error.code in {403, 404, 410} else Unreachable  # S3 says 403 for a missing key
        raise kind(f"{shown(url)}: the server answers {error.code} {error.reason}") from None
    except (OSError, http.client.HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)
        raise Unreachable(f"{shown(url)}: cannot be reached: {cause}") from None


def request(url: str, settings: PipSettings, headers: Mapping[str, str]) -> http.client.HTTPResponse:
    with network_errors(url):
        parts = urlsplit(url)
        host = parts.netloc.rpartition("@")[2]
        asked = urllib.request.Request(
            parts._replace(netloc=host, fragment="").geturl(),
            headers={"User-Agent": f"gpumatrix/{__version__}", **headers},
        )
        if login := _login(url, settings):  # a redirect may lead to another host, which must not get it
            asked.add_unredirected_header(
                "Authorization", f"Basic {base64.b64encode(login.encode()).decode()}"
            )
        trusted = host in settings.trusted_hosts or parts.hostname in settings.trusted_hosts
        answer: http.client.HTTPResponse = _opener(settings, trusted).open(asked, timeout=settings.timeout)
        return answer


def _login(url: str, settings: PipSettings) -> str | None:
    asked = urlsplit(url)
    for known in map(urlsplit, (url, *settings.indexes, *settings.find_links)):
        if known.username and (known.scheme, known.hostname, known.port) == (
            asked.scheme,
            asked.hostname,
            asked.port,
        ):
            return f"{unquote(known.username)}:{unquote(known.password or '')}"
    try:
        entry = netrc.netrc(os.environ.get("NETRC")).authenticators(asked.hostname or "")
    except (OSError, netrc.NetrcParseError):
        return None
    return f"{entry[0]}:{entry[2]}" if entry else None


@functools.cache
def _opener(settings: PipSettings, trusted: bool) -> urllib.request.OpenerDirector:
    context = ssl.create_default_context()
    if settings.cert:
        context.load_verify_locations(
            **{"capath" if os.path.isdir(settings.cert) else "cafile": settings.cert}
        )
    if settings.client_cert:
        context.load_cert_chain(settings.client_cert)
    if trusted:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    proxies = {"http": settings.proxy, "https": settings.proxy} if settings.proxy else None
    return urllib.request.build_opener(
        urllib.request.ProxyHandler(proxies), urllib.request.HTTPSHandler(context=context)
    )


@contextmanager
def open_url(url: str, settings: PipSettings) -> Iterator[IO[bytes]]:
    """A file to seek in. A server without range requests costs a temporary copy of the whole."""
    if path := local_path(url):
        with path.open("rb") as file:
            yield file
        return
    with request(url, settings, {"Range": "bytes=0-0"}) as answer:
        size = re.fullmatch(r"bytes 0-0/(\d+)", answer.headers.get("Content-Range", ""))
        if answer.status == 206 and size:
            answer.close()
            with io.BufferedReader(_RemoteFile(url, int(size[1]), settings)) as remote:
                yield remote
            return
        with tempfile.TemporaryFile() as copy:
            with network_errors(url):
                shutil.copyfileobj(answer, copy, 2**20)
            if answer.length:
                raise Unreachable(f"{shown(url)}: the download broke off")
            copy.seek(0)
            yield copy


class _RemoteFile(io.RawIOBase):
    """One request serves all reads that follow each other."""

    def __init__(self, url: str, size: int, settings: PipSettings) -> None:
        self._url, self._size, self._settings = url, size, settings
        self._position = self._answer_position = 0
        self._answer: http.client.HTTPResponse | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        for _ in range(3):  # a long download is taken up where it broke off
            answer = self._answer_here()
            with network_errors(self._url):
                try:
                    count = answer.readinto(buffer)
                except ConnectionError:
                    count = 0
            if count:
                self._answer_position = self._position = self._position + count
                return count
            self._hang_up()
        raise Unreachable(f"{shown(self._url)}: the download broke off")

    def close(self) -> None:
        self._hang_up()
        super().close()

    def _answer_here(self) -> http.client.HTTPResponse:
        gap = self._position - self._answer_position
        if self._answer and 0 < gap <= _READ_OVER:
            with network_errors(self._url):
                self._answer_position += len(self._answer.read(gap))
        if not self._answer or self._answer_position != self._position:
            self._hang_up()
            self._answer = request(
                self._url, self._settings, {"Range": f"bytes={self._position}-{self._size - 1}"}
            )
            self._answer_position = self._position
            if not self._answer.headers.get("Content-Range", "").startswith(f"bytes {self._position}-"):
                raise Unreachable(f"{shown(self._url)}: the server sent another part than the one asked for")
        return self._answer

    def _hang_up(self) -> None:
        if self._answer:
            self._answer.close()
        self._answer = None
