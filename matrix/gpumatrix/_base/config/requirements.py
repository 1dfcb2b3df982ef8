"""Reads what a project asks for, from whichever kind of file it keeps that in."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.markers import Marker

from ..errors import UserError
from ..files import read_text
from .locks import read_poetry_lock, read_pylock, read_uv_lock
from .model import Checkout, Wanted
from .pip_file import read_pip_file
from .pyproject import read_pyproject
from .toml import Table, read_toml

_LOCK_LIMIT = 2**25
_CONDA = "is a conda file, whose packages are not PyPI's; create the environment, and audit that"
_UNREAD = {
    r".*\.ya?ml": _CONDA,
    r"setup\.(py|cfg)|pipfile(\.lock)?|pdm\.lock|pixi\.(toml|lock)": (
        "is no requirements file, pyproject.toml, uv.lock, pylock.toml or poetry.lock; "
        "export a requirements.txt, or audit the installed environment"
    ),
}


def read_wanted(file: Path, extras: Sequence[str] = ()) -> Wanted:
    """`extras` are those of the project that the file describes."""
    name = file.name.lower()
    for pattern, problem in _UNREAD.items():
        if re.fullmatch(pattern, name) and file.exists():
            raise UserError(f"{file}: {problem}")
    if not name.endswith((".toml", ".lock")) or _is_pip_lock(file):
        return read_pip_file(file)
    document = Table(read_toml(file, limit=_LOCK_LIMIT), file)
    # By content, since a copy may have any name.
    if "lock-version" in document.values:
        reader = read_pylock
    elif "package" in document.values:
        reader = read_poetry_lock if "metadata" in document.values else read_uv_lock
    elif name.endswith(".toml"):
        reader = read_pyproject
    else:
        raise UserError(f"{file}: lists no packages; it is cut off, or no lock file of uv or Poetry")
    try:
        return reader(document, extras)
    except KeyError as error:
        raise UserError(f"{file}: an entry lacks the key {error}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{file}: {str(error).splitlines()[0]}") from None


def read_requirements(file: Path) -> Iterator[str | Checkout]:
    """For this machine: requirements, checkouts, and the option lines that tell where to look."""
    wanted = read_wanted(file)
    yield from wanted.lines
    yield from wanted.options
    yield from (f"--extra-index-url {tie.url}" for tie in wanted.ties if _holds_here(tie.marker))
    yield from (checkout for checkout in wanted.checkouts if _holds_here(checkout.marker))


def _holds_here(marker: str) -> bool:
    return not marker or Marker(marker).evaluate()


def _is_pip_lock(file: Path) -> bool:
    """Rye's requirements.lock, and pip-compile's output under such a name."""
    return file.suffix.lower() == ".lock" and bool(
        re.search(r"(?m)^[\w.-]+==\d", read_text(file, limit=_LOCK_LIMIT))
    )
