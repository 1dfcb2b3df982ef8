"""Tells requirements, wheel files, folders and git URLs apart. Every function may raise ValueError."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from .model import Checkout

_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(\[[^\]]*\])?\s*@\s*(.+)")
_EXTRAS = re.compile(r"(.+?)(\[[\w\s,.-]*\])?")
_ARCHIVES = (".whl", ".tar.gz", ".zip")


def parse_package(text: str, root: Path) -> str | Checkout:
    """A PEP 508 requirement, or what must be built from its source."""
    text = text.strip()
    if not text or text.startswith("-"):
        raise ValueError(f"{text!r} is not a package; put options into a `requirements` file")
    if named := _NAMED.fullmatch(text):
        name, extras, place = named[1], named[2] or "", named[3]
    else:
        plain = _EXTRAS.fullmatch(text)
        if not plain or not _is_place(plain[1]):
            return _requirement(text)
        name, extras, place = "", plain[2] or "", plain[1]
    if place.startswith("git+"):
        return _git_checkout(place, extras)
    if re.match("https?://", place):
        return _requirement(f"{name or _archive_name(urlsplit(place).path)}{extras} @ {place}")
    path = local_path(place, root)
    if os.path.isfile(path):
        return f"{name or _archive_name(path.name)}{extras} @ {path.as_uri()}"
    if not os.path.isdir(path):
        raise ValueError(f"{text!r}: there is no {path}")
    if not any((path / file).is_file() for file in ("pyproject.toml", "setup.py")):
        raise ValueError(f"{text!r}: {path} holds no pyproject.toml or setup.py")
    return Checkout(str(path), extras=extras)


def requirement_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def local_path(place: str, root: Path) -> Path:
    if place.startswith("file:"):
        from urllib.request import url2pathname  # slow to import, and seldom needed

        place = url2pathname(urlsplit(place).path)
    return Path(os.path.abspath(root / os.path.expanduser(place.replace("\\", "/"))))


def _is_place(text: str) -> bool:
    before_marker = text.partition(";")[0]
    return text[0] in ".~" or "/" in before_marker or "\\" in before_marker or text.endswith(_ARCHIVES)


def _requirement(text: str) -> str:
    try:
        return str(Requirement(text))
    except InvalidRequirement as error:
        raise ValueError(f"{text!r} is not a requirement: {str(error).splitlines()[0]}") from None


def _archive_name(path: str) -> str:
    file = path.rpartition("/")[2]
    try:
        return (parse_wheel_filename(file) if file.endswith(".whl") else parse_sdist_filename(file))[0]
    except ValueError:
        raise ValueError(
            f"{file!r} is not the name of a wheel or sdist; write NAME @ URL, or git+URL for a repository"
        ) from None


def _git_checkout(place: str, extras: str) -> Checkout:
    url = urlsplit(place.removeprefix("git+"))
    path, _, revision = url.path.partition("@")
    subdirectory = parse_qs(url.fragment).get("subdirectory", [""])[0]
    if url.scheme not in ("https", "http", "ssh", "git", "file") or not path or revision.startswith("-"):
        raise ValueError("a git package is written git+https://HOST/REPOSITORY@REVISION")
    return Checkout(f"{url.scheme}://{url.netloc}{path}", True, revision or "HEAD", subdirectory, extras)
