"""Reads a test's markers into what it demands."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pytest
from packaging.utils import canonicalize_name

from ..._core import ARCHITECTURES, unknown
from ..._core.facts import HARDWARE_ARGUMENTS, Condition, words
from ..._core.records import ExpectedFault
from ..names import OS_MARKERS
from .expectation import Expectation

_KNOWN_ISSUE = (*HARDWARE_ARGUMENTS, "os", "arch", "prefetch", "match", "outcome", "reason")
_OUTCOMES = ("fails", "crashes", "hangs")


@dataclass(frozen=True)
class Demands:
    gpu: bool = False
    needs: tuple[dict[str, Any], ...] = ()  # `conditions`, as a record keeps them
    conditions: tuple[Condition, ...] = ()
    kernels: tuple[str, ...] = ()
    silicon: str | None = None
    managed_memory: bool = False
    feature: str | None = None
    known_issues: tuple[tuple[Condition, Expectation], ...] = ()
    expects: tuple[ExpectedFault, ...] = ()  # those that have a link, as a record keeps them

    @property
    def count(self) -> int:
        return max((condition.count for condition in self.conditions), default=1)


def read_demands(marks: Iterable[pytest.Mark], *, has_fixture: bool) -> Demands:
    """`marks` come closest first. Raises ValueError, naming the marker, for one that is misused."""
    reader = _Reader()
    for mark in marks:
        try:
            reader.read(mark)
        except ValueError as error:
            raise ValueError(f"marker {mark.name}: {error}") from None
    needs = tuple(filter(None, [reader.named, *reader.hardware]))
    gpu = has_fixture or reader.gpu
    return Demands(
        gpu=gpu,
        needs=needs,
        conditions=tuple(map(Condition.parse, needs)),
        kernels=("torch",) * gpu if reader.kernels is None else tuple(dict.fromkeys(reader.kernels)),
        silicon=reader.silicon,
        managed_memory=reader.managed_memory,
        feature=reader.feature,
        known_issues=tuple(reader.known_issues),
        expects=tuple(reader.expects),
    )


class _Reader:
    def __init__(self) -> None:
        self.gpu = self.managed_memory = False
        self.named: dict[str, Any] = {}  # what the markers without arguments ask for together
        self.hardware: list[dict[str, Any]] = []
        self.kernels: list[str] | None = None
        self.silicon: str | None = None
        self.feature: str | None = None
        self.known_issues: list[tuple[Condition, Expectation]] = []
        self.expects: list[ExpectedFault] = []

    def read(self, mark: pytest.Mark) -> None:
        if mark.name == "hardware":
            self._read_hardware(mark)
        elif mark.name == "known_issue":
            self._read_known_issue(mark)
        elif mark.name == "feature":
            _keywords(mark, ["name"])
            name = _only_text(mark, "name", 'feature("int8-training")')
            self.feature = self.feature or name
        elif mark.args or mark.kwargs:
            raise ValueError("takes no arguments; further needs go in hardware(...)")
        else:
            self._read_bare(mark.name)

    def _read_bare(self, name: str) -> None:
        self.gpu |= name not in OS_MARKERS
        if name in OS_MARKERS or name in ARCHITECTURES:
            key = "os" if name in OS_MARKERS else "arch"
            self.named[key] = sorted({name, *self.named.get(key, ())})
        elif name == "managed_memory":
            self.managed_memory = True
        elif self.named.setdefault("prefetch", name == "prefetch") != (name == "prefetch"):
            raise ValueError("no GPU meets both prefetch and no_prefetch")

    def _read_hardware(self, mark: pytest.Mark) -> None:
        if mark.args:
            raise ValueError('takes only keywords, as in hardware(cc=">=7.5")')
        arguments = _keywords(mark, [*HARDWARE_ARGUMENTS, "kernels", "silicon"])
        if "kernels" in arguments:
            named = map(canonicalize_name, words("kernels", arguments.pop("kernels")))
            self.kernels = [*(self.kernels or ()), *named]
        silicon = arguments.pop("silicon", None)
        if silicon is not None and not (isinstance(silicon, str) and silicon):
            raise ValueError('silicon= takes what the answer depends on, as in silicon="bf16 units"')
        self.silicon = self.silicon or silicon
        Condition.parse(arguments)
        self.hardware.append(_for_a_record(arguments))
        self.gpu = True

    def _read_known_issue(self, mark: pytest.Mark) -> None:
        arguments = _keywords(mark, _KNOWN_ISSUE)
        reason = _only_text(mark, "reason", 'known_issue("a reason or a link", match="...")')
        arguments.pop("reason", None)
        outcome, match = arguments.pop("outcome", "fails"), arguments.pop("match", "")
        if outcome not in _OUTCOMES:
            raise ValueError(unknown("outcome", outcome, _OUTCOMES))
        try:
            pattern = re.compile(match)
        except (re.error, TypeError) as error:
            raise ValueError(f"match={match!r} is not a regular expression: {error}") from None
        self.known_issues.append((Condition.parse(arguments), Expectation(reason, outcome, pattern)))
        if re.search("https?://", reason, re.IGNORECASE):
            self.expects.append(ExpectedFault(reason, outcome, _for_a_record(arguments)))


def _for_a_record(arguments: dict[str, Any]) -> dict[str, Any]:
    return {k: sorted(v) if isinstance(v, (set, frozenset)) else v for k, v in arguments.items()}


def _keywords(mark: pytest.Mark, known: Iterable[str]) -> dict[str, Any]:
    for key in mark.kwargs:
        if key not in known:
            raise ValueError(unknown("argument", key, known))
    return {key: value for key, value in mark.kwargs.items() if value is not None}


def _only_text(mark: pytest.Mark, keyword: str, example: str) -> str:
    given = [*mark.args, *([mark.kwargs[keyword]] if keyword in mark.kwargs else [])]
    if len(given) != 1 or not isinstance(given[0], str) or not given[0].strip():
        raise ValueError(f"takes one text, as in {example}")
    return given[0].strip()
