"""Takes out of a text what would tell who ran it, or where."""

from __future__ import annotations

import getpass
import hashlib
import os
import re
import socket
from contextlib import suppress
from pathlib import Path

from ..capability import ARCHITECTURES
from .credentials import Secrets

#: A user or host of one of these names is not told by it, and the word is needed to read a result.
_VOCABULARY = {
    *ARCHITECTURES,
    *("cpu", "cuda", "gpu", "gpumatrix", "llama", "nvidia", "python", "test", "torch"),
    *("admin", "administrator", "app", "build", "default", "dev", "guest", "localhost", "node", "nobody"),
    *("root", "runner", "server", "ubuntu", "user", "worker"),
}
_PUBLIC_HOSTS = ("github.com", "huggingface.co", "nvidia.com", "pytorch.org", "python.org", "pytest.org")
_HOMES = re.compile(
    r"(?i)(?:/mnt/[a-z]|\b[a-z]:)?[\\/]+(?:home|users)[\\/]+(?:[^\\/\n'\"]{1,40}(?=[\\/])|[\w.-]+)"
)
_URL = re.compile(r"\b[a-z][a-z+]{1,10}://([^/\s'\")>]*)[^\s'\")>]*")
_INDEX_URL = re.compile(r"https?://[^\s\]]{0,300}?/(?:simple|whl|pypi)\b[^\s\]]*")
_SHARE = re.compile(r"(?<![\w\\:.~>])\\{2,4}[\w.$-]{2,}\\+(?:[\w.$-]+\\+)+")  # \\server\share\folder\
_HOST_ARGUMENT = re.compile(r"host='[^']+'")
_ADDRESS = re.compile(
    r"[\w.+-]{1,64}@[\w-]{1,64}(?:\.[a-zA-Z]{2,20})+|(?<![\w.=-])(?:10|172|192)(?:\.\d{1,3}){3}\b"
)
_FOLDERS = re.compile(
    r"(?:(?<![\w/.<>~-])/|\b[A-Za-z]:[\\/]+|~[\\/]+|(?:\.\.[\\/])+)(?:[\w.+@=<>~-]+[\\/]+)+"
)
_INSTALLED = re.compile(r"(?:site|dist)-packages[\\/]+")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class Scrubber:
    def __init__(self) -> None:
        self._secrets = Secrets(os.environ)
        self._home = None
        with suppress(RuntimeError, KeyError):  # a container's user may have no entry
            if len(home := str(Path.home())) > 3:
                self._home = re.compile(
                    # `/root` is not at the start of `tests/root_cause.py` or `/root-mean-square`.
                    r"(?<![\w.])" * (home.count("/") == 1)
                    + r"[\\/]+".join(map(re.escape, re.split(r"[\\/]", home)))
                    + r"(?![\w-])",
                    re.IGNORECASE,
                )
        host = socket.gethostname()
        names = {host: "<host>", host.split(".")[0]: "<host>"}
        with suppress(OSError, KeyError, ImportError):
            names[getpass.getuser()] = "<user>"
        self._names = [
            (_name_pattern(name, is_host=stand_in == "<host>"), stand_in)
            for name, stand_in in names.items()
            if len(name) > 2 and name.lower() not in _VOCABULARY
        ]

    def link(self, text: str) -> str:
        """For what its author wrote to be shown: other people's addresses stay."""
        pieces = re.split(r"(https?://\S+)", self._without_secrets(text))
        return "".join(piece if number % 2 else self._prose(piece) for number, piece in enumerate(pieces))

    def label(self, text: str) -> str:
        """For a version, or a name that someone chose in order to publish it."""
        return _HOMES.sub("~", self._without_home(self._secrets.without_whole(text)))

    def _without_secrets(self, text: str) -> str:
        return self._without_home(self._secrets.without_any_part(text))

    def _without_home(self, text: str) -> str:
        return self._home.sub("~", text) if self._home else text

    def check_id(self, check: str) -> str:
        """A test's parameters can come from the machine, and so can the path of a file outside the root."""
        name, bracket, parameters = check.partition("[")
        if name.startswith(("/", "..")):
            name = self.label(name)
        if not bracket:
            return name
        parameters = _INDEX_URL.sub(_short_name, self._without_home(self._secrets.without_whole(parameters)))
        return name + bracket + self._without_names(parameters)

    def text(self, text: str) -> str:
        text = self._without_secrets(_COLOURS.sub("", text))
        pieces, end = [], 0
        for url in _URL.finditer(text):
            public = ("." + url[1]).endswith(tuple("." + host for host in _PUBLIC_HOSTS))
            index = "/whl" in url[0] or "pypi" in url[0]
            pieces += [self._prose(text[end : url.start()]), url[0] if public and not index else "<url>"]
            end = url.end()
        return "".join([*pieces, self._prose(text[end:])])

    def _prose(self, text: str) -> str:
        text = _HOST_ARGUMENT.sub("host=<host>", _ADDRESS.sub("<address>", _HOMES.sub("~", text)))
        return self._without_names(_FOLDERS.sub(_last_folders, _SHARE.sub(_last_folders, text)))

    def _without_names(self, text: str) -> str:
        for pattern, stand_in in self._names:
            text = pattern.sub(stand_in, text)
        return text


def _name_pattern(name: str, *, is_host: bool) -> re.Pattern[str]:
    """Windows and DNS ignore the letter case of a host, whose domain tells as much as it does."""
    text = rf"(?i:{re.escape(name)}(?:(?:\.[a-z][a-z\d-]*){{2,}})?)" if is_host else re.escape(name)
    return re.compile(rf"(?<![^\W_]){text}(?![^\W_])")


def _short_name(url: re.Match[str]) -> str:
    """The address may be all that tells two checks apart."""
    return f"<url-{hashlib.sha256(ascii(url[0]).encode()).hexdigest()[:6]}>"


def _last_folders(found: re.Match[str]) -> str:
    """Keeps the path inside an installed package, which says where a fault lies."""
    *outside, inside = _INSTALLED.split(found[0])
    return ".../" + inside if outside else ".../"
