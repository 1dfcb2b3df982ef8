"""Names that some releases of Python and a few packages lack, where no file of theirs would show it."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from pytest_gpumatrix._core.facts import in_range

from .layout import with_parents

DATA_FILE = Path(__file__).with_name("changing_names.json")
#: `python -m venv` installs a setuptools that has these, and pip keeps it.
FROM_SETUPTOOLS = ("pkg_resources", "setuptools")


@cache
def changing_names() -> dict[str, dict[str, frozenset[str]]]:
    """By provider, and by the range of its versions that lacks them."""
    providers: Mapping[str, Mapping[str, str]] = json.loads(DATA_FILE.read_bytes())["lacking"]
    return {
        provider: {versions: frozenset(names.split()) for versions, names in ranges.items()}
        for provider, ranges in providers.items()
    }


def is_in_python(use: str) -> bool:
    """Whether it belongs to the standard library of any release."""
    top = _steps(use)[0]
    return top in sys.stdlib_module_names or top == "__main__" or changing_in_python(top)


@cache
def changing_in_python(use: str) -> bool:
    tables = (names for provider in ("python", "windows") for names in changing_names()[provider].values())
    return any(not names.isdisjoint(_steps(use)) for names in tables)


def as_needed(use: str) -> str:
    """As `Linkage.needed` spells it."""
    return use if is_in_python(use) else _steps(use)[0]


def first_dropped(uses: Iterable[str], provider: str, version: str) -> str | None:
    lacking = _lacking(provider, version)
    return next((step for use in uses for step in _steps(use) if step in lacking), None) if lacking else None


@cache
def is_a_newcomer(use: str) -> bool:
    """Whether only old releases of its provider lack it."""
    ranges = (each for provider in changing_names().values() for each in provider.items())
    signs = {versions[:1] for versions, names in ranges if not names.isdisjoint(_steps(use))}
    return signs == {"<"}


@cache
def _lacking(provider: str, version: str) -> frozenset[str]:
    ranges = changing_names().get(provider, {})
    return frozenset(name for each, names in ranges.items() if in_range(version, each) for name in names)


@cache
def _steps(use: str) -> list[str]:
    dotted = use.replace(":", ".")
    return [*with_parents(dotted.removesuffix("()")), dotted]
