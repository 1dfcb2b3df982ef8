"""The parts of Python's language that only some of its releases have."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from pytest_gpumatrix._core.facts import in_range

from .statements import Statement, outside_functions

_GENERICS, _UNIONS = "annotations such as `list[int]`", "annotations such as `int | None`"
_MATCH, _MUTABLE_DEFAULTS = "the `match` statement", "mutable defaults in dataclasses"
_OLD_FINDERS = "the `find_module` of a folder's importer"
_LACKING = {
    _GENERICS: "<3.9",
    _UNIONS: "<3.10",
    _MATCH: "<3.10",
    _MUTABLE_DEFAULTS: ">=3.11",
    _OLD_FINDERS: ">=3.12",
}
_IN_ANNOTATIONS = {
    _GENERICS: re.compile(r"(:|->) (list|dict|tuple|set)\["),
    _UNIONS: re.compile(r"\b(str|int|float|bool|bytes|Tensor|Path) \| (None|str|int|float)\b"),
}
_DATACLASS = re.compile(r"@(dataclasses\.)?dataclass(\(\))?")
_MADE_AS_DEFAULT = re.compile(r"\w+ *:(?!.*ClassVar)[^=]+= *([\w.]+)\([^()]*\)")


def features_in(block: list[Statement], evaluated: Sequence[str]) -> Iterator[str]:
    """`evaluated` are the expressions that are sure to run."""
    yield from (name for name, pattern in _IN_ANNOTATIONS.items() if any(map(pattern.search, evaluated)))
    statements = [each for outer in block for each in outer.everything()]
    # Packages look through their folders like this as they are imported.
    if any(re.search(r"\.find_module\(\w+\)\.load_module\(", each.text) for each in statements) and not any(
        "find_spec(" in each.text for each in statements
    ):
        yield _OLD_FINDERS
    if any(each.keyword == "match" and each.body for each in statements):
        yield _MATCH
    classes = list(_dataclasses(block))
    unhashable = {each.defined for each in classes if not any("__hash__" in s.text for s in each.body)}
    defaults = (_MADE_AS_DEFAULT.fullmatch(field.text) for each in classes for field in each.body)
    if any(found and found[1] in unhashable for found in defaults):
        yield _MUTABLE_DEFAULTS


def first_lacking(features: Iterable[str], python: str) -> str | None:
    return next((each for each in features if in_range(python, _LACKING[each])), None)


def _dataclasses(block: list[Statement]) -> Iterator[Statement]:
    """Those of the standard library, with its default settings."""
    if any(re.match(r"(from|import) dataclasses\b", each.text) for each in block):
        for body in (block, *(each.body for each in outside_functions(block) if each.keyword == "class")):
            yield from (each for mark, each in zip(body, body[1:]) if _DATACLASS.fullmatch(mark.text))
