"""Reads a requirements file, so that its folders and git URLs are treated like those in `packages`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import UserError
from ..files import read_text
from .model import Checkout, Wanted
from .packages import local_path, parse_package

_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[\s=]*(.*)")
_SHORT = {"-i": "--index-url", "-f": "--find-links", "-c": "--constraint", "-r": "--requirement", "-e": ""}
_PLACES = ("--constraint", "--find-links", "--index-url", "--extra-index-url")
_PASSED_ON = ("--no-index", "--no-binary", "--only-binary", "--trusted-host", "--pre")
_WITHOUT_EFFECT = ("--prefer-binary", "--require-hashes", "--use-feature")
#: A comment, and what only tells how to check or build one requirement.
_NO_PART = re.compile(r"(^|\s)#.*|(?<=\S)\s+--(hash|config-settings|global-option|install-option)[= ].*")
_LIMIT, _DEEPEST = 2**23, 10


def read_pip_file(file: Path) -> Wanted:
    return Wanted.of(_read(file, 0))


def _read(file: Path, depth: int) -> Iterator[str | Checkout]:
    if depth > _DEEPEST:
        raise UserError(f"{file}: includes itself")
    begun = ""
    for number, text in enumerate([*read_text(file, limit=_LIMIT).split("\n"), ""], 1):
        if text.rstrip().endswith("\\") and not text.lstrip().startswith("#"):
            begun += text.rstrip()[:-1] + " "
            continue
        # A web page's no-break spaces and a joined file's byte order marks come along when lines are pasted.
        line, begun = " ".join(_NO_PART.sub("", (begun + text).replace("\ufeff", "")).split()), ""
        try:
            yield from _entries(line, file, depth) if line else ()
        except ValueError as error:
            raise UserError(f"{file}: line {number}: {error}") from None


def _entries(line: str, file: Path, depth: int) -> Iterator[str | Checkout]:
    option = _OPTION.fullmatch(line)
    name, value = option.groups() if option else ("", line)
    name = _SHORT.get(name, name)
    if name in ("", "--editable"):
        if re.fullmatch(r"[\w.-]+=[\w.]+(=\S+)?|@EXPLICIT", value):
            raise ValueError(f"{value!r} is conda's way to pin; write ==, or audit the installed environment")
        yield parse_package(os.path.expandvars(value), file.parent)
    elif name == "--requirement":
        yield from _read(local_path(value.strip("\"'"), file.parent), depth + 1)
    elif name in _PLACES:
        yield f"{name} {_place(name, value.strip(chr(34) + chr(39)), file.parent)}"
    elif name in _PASSED_ON:
        yield f"{name} {value}".strip()
    elif name not in _WITHOUT_EFFECT:
        raise ValueError(f"the option {name} is not supported here; put it into pip's configuration")


def _place(option: str, value: str, folder: Path) -> str:
    if not value:
        raise ValueError(f"{option} needs a value")
    if "://" in value or value.startswith("${"):
        return value
    path = local_path(value, folder)
    if option == "--constraint" and not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path.as_uri()
