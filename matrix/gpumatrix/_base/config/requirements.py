"""Reads a requirements file, so that its folders and git URLs are treated like those in `packages`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import UserError
from ..files import read_text
from .model import Checkout
from .packages import local_path, parse_package

_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[\s=]*(.*)")
_PLACES = ("-c", "--constraint", "-f", "--find-links")
_PASSED_ON = ("-i", "--index-url", "--extra-index-url", "--no-index", "--no-binary", "--only-binary")
_DEEPEST = 10


def read_requirements(file: Path, depth: int = 0) -> Iterator[str | Checkout]:
    """Requirements, checkouts, and the option lines that tell an installer where to look."""
    if depth > _DEEPEST:
        raise UserError(f"{file}: includes itself")
    for line in read_text(file).replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", line).strip()  # noqa: PLW2901
        try:
            yield from _entries(line, file, depth) if line else ()
        except ValueError as error:
            raise UserError(f"{file}: {error}") from None


def _entries(line: str, file: Path, depth: int) -> Iterator[str | Checkout]:
    option = _OPTION.fullmatch(line)
    name, value = option.groups() if option else ("", line)
    if name in ("", "-e", "--editable"):
        yield parse_package(os.path.expandvars(value), file.parent)
    elif name in ("-r", "--requirement"):
        yield from read_requirements(local_path(value, file.parent), depth + 1)
    elif name in _PLACES:
        yield f"{name} {value if '://' in value else local_path(value, file.parent).as_uri()}"
    elif name in _PASSED_ON:
        yield line
    elif name not in ("--prefer-binary", "--require-hashes"):
        raise ValueError(f"the option {name} is not supported here; put it into pip's configuration")
