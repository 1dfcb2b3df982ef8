"""Takes out of a text what would tell who ran it, or where."""

from __future__ import annotations

import getpass
import hashlib
import os
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path

from .addresses import is_public, without_addresses
from .credentials import Secrets
from .variables import VOCABULARY, Variables

_HOMES = re.compile(
    r"(?i)(?:/mnt/[a-z]|\b[a-z]:)?[\\/]+(?:home|users)[\\/]+(?:[^\\/\n'\"]{1,40}(?=[\\/])|[\w.-]+)"
)
_URL = re.compile(r"\b[a-z][a-z\d+]{1,10}://([^/\s'\")>]*)[^\s'\")>]*")
_URL_IN_ID = re.compile(r"\b[a-z][a-z\d+]{1,10}://([^/\s\]]*)[^\s\]]*")
_SHARE = re.compile(r"(?<![\w\\:.~>])\\{2,4}[\w.$-]{2,}\\+(?:[\w.$-]+\\+)+")  # \\server\share\folder\
_HOST_ARGUMENT = re.compile(r"host='(?!localhost'|127\.0\.0\.1')[^']+'")
_FOLDERS = re.compile(
    r"(?:(?<![\w/.<>~-])/|\b[A-Za-z]:[\\/]+|~[\\/]+|(?<!\.)(?:\.\.[\\/])+)"
    r"(?:[\w.+@=<$>~-]+(?: [A-Z(][\w.()-]*){0,3}[\\/]+)+"  # `Acme Corp/` is one folder
)
_INSTALLED = re.compile(r"(?:site|dist)-packages[\\/]+")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class Scrubber:
    """Goes by where a text can come from: the environment, the account and the host. Then by its form.

    `root` is the folder from which the ids of checks start.
    """

    def __init__(self, root: Path | None = None) -> None:
        self._root = root
        self._sources: dict[str, str] = {}
        self._secrets, self._variables = Secrets(os.environ), Variables(os.environ)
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
        names.update(dict.fromkeys(_user_names(), "<user>"))
        self._names = [
            (_name_pattern(name, is_host=mark == "<host>"), mark)
            for name, mark in names.items()
            if len(name) > 2 and name.lower() not in VOCABULARY
        ]

    def link(self, text: str) -> str:
        """For what its author wrote to be shown: other people's addresses stay."""
        pieces = re.split(r"(https?://\S+)", self._without_secrets(text))
        for number, piece in enumerate(pieces):
            clean = self._variables.without_values(piece)
            if number % 2 == 0 or clean.startswith("<"):  # the whole address is a variable's value
                pieces[number] = self._prose(clean)
        return "".join(pieces)

    def feature(self, name: str) -> str:
        """A row's name must not change on a machine where some variable happens to have that value."""
        return self._prose(self._without_secrets(name))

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
        file = name.partition("::")[0]
        parameters = self._without_home(self._secrets.without_whole(parameters))
        parameters = self._variables.without_values(parameters, lambda value: self._is_authored(value, file))
        parameters = _URL_IN_ID.sub(
            lambda url: url[0] if _may_stay(url) else _short_name("url", url[0]), parameters
        )
        parameters = without_addresses(parameters, lambda address: _short_name("address", address, digits=4))
        parameters = _FOLDERS.sub(
            lambda found: (
                found[0] if self._is_authored(found[0], file) else _short_name("folder", found[0]) + "/"
            ),
            _HOMES.sub("~", parameters),
        )
        return name + bracket + self._without_names(parameters)

    def _is_authored(self, value: str, file: str) -> bool:
        """A parameter that stands in the test's source is the same on every machine, and must stay so."""
        if self._root is None:
            return True
        if file not in self._sources:
            self._sources[file] = ""
            for path in (Path(file), *(folder / "conftest.py" for folder in Path(file).parents)):
                with suppress(OSError):
                    self._sources[file] += (self._root / path).read_text("utf-8", "replace")
        return value in self._sources[file]

    def text(self, text: str, *, public_indexes: bool = False) -> str:
        """With `public_indexes`, a command that installs from PyTorch's own index can still be run."""
        text = self.without_environment(text)
        pieces, end = [], 0
        for url in _URL.finditer(text):
            stays = is_public(url[1]) if public_indexes else _may_stay(url)
            pieces += [text[end : url.start()], url[0] if stays else "<url>"]
            end = url.end()
        pieces.append(text[end:])
        return "".join(piece if number % 2 else self._prose(piece) for number, piece in enumerate(pieces))

    def without_environment(self, text: str) -> str:
        return self._variables.without_any_part(self._without_secrets(_COLOURS.sub("", text)))

    def _prose(self, text: str) -> str:
        text = _HOST_ARGUMENT.sub("host=<host>", _HOMES.sub("~", text))
        text = _FOLDERS.sub(_last_folders, _SHARE.sub(_last_folders, text))
        return self._without_names(without_addresses(text))

    def _without_names(self, text: str) -> str:
        for pattern, mark in self._names:
            text = pattern.sub(mark, text)
        return text


def _user_names() -> list[str]:
    """The login that the environment gives, and the account's own, with its owner's full name."""
    names = []
    with suppress(OSError, KeyError, ImportError):
        names.append(getpass.getuser())
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):
            account = pwd.getpwuid(os.getuid())
            names += [account.pw_gecos.partition(",")[0], account.pw_name]
    return names


def _may_stay(url: re.Match[str]) -> bool:
    return is_public(url[1]) and not re.search("/whl|pypi", url[0])


def _name_pattern(name: str, *, is_host: bool) -> re.Pattern[str]:
    """Windows and DNS ignore the letter case of a host, whose domain tells as much as it does."""
    text = rf"(?i:{re.escape(name)}(?:(?:\.[a-z][a-z\d-]*){{2,}})?)" if is_host else re.escape(name)
    return re.compile(rf"(?<![^\W_]){text}(?![^\W_])")


def _short_name(kind: str, address: str, digits: int = 6) -> str:
    """The address may be all that tells two checks apart."""
    return f"<{kind}-{hashlib.sha256(ascii(address).encode()).hexdigest()[:digits]}>"


def _last_folders(found: re.Match[str]) -> str:
    """Keeps the path inside an installed package, which says where a fault lies."""
    *outside, inside = _INSTALLED.split(found[0])
    return ".../" + inside if outside else ".../"
