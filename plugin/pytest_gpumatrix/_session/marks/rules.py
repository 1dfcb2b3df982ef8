"""Gives tests the markers that the config's `[[rules]]` name for them."""

from __future__ import annotations

from typing import Any

import pytest

# pytest has no public way to apply the language of -k and -m.
from _pytest.mark import KeywordMatcher
from _pytest.mark.expression import Expression

from ..._core.records import Rule
from ..session_info import SessionInfo


class Rules:
    def __init__(self, info: SessionInfo) -> None:
        self._info = info
        self._rules = [_CompiledRule(rule, number) for number, rule in enumerate(info.context.rules, 1)]

    def marks_for(self, item: pytest.Item) -> list[pytest.Mark]:
        return [mark for rule in self._rules if rule.holds_for(item, self._info) for mark in rule.marks]


class _CompiledRule:
    def __init__(self, rule: Rule, number: int) -> None:
        self._number = number
        self._match, self._marks = self._compile("match", rule.match), self._compile("marks", rule.marks)
        self.marks = [] if rule.hardware is None else [pytest.mark.hardware.with_args(**rule.hardware).mark]
        self.marks += [pytest.mark.feature.with_args(rule.feature).mark] if rule.feature else []

    def holds_for(self, item: pytest.Item, info: SessionInfo) -> bool:
        return (self._match is None or self._match.evaluate(_words_of(item, info))) and (
            self._marks is None or self._marks.evaluate(_marks_of(item))
        )

    def _compile(self, key: str, text: str) -> Expression | None:
        try:
            return Expression.compile(text) if text else None
        except Exception as error:  # its class differs between pytest's releases
            raise pytest.UsageError(f"gpumatrix: rule {self._number}: {key} = {text!r}: {error}") from None


def _marks_of(item: pytest.Item) -> Any:
    """What -m matches: a marker's name, and perhaps some of its keywords."""
    return lambda name, /, **wanted: any(
        wanted.items() <= mark.kwargs.items() for mark in item.iter_markers(name)
    )


def _words_of(item: pytest.Item, info: SessionInfo) -> Any:
    """What -k matches, and also a path such as `tests/gpu/`, which -k knows only by its parts."""
    keywords = KeywordMatcher.from_item(item)
    return lambda word, **_: (
        keywords(word) or (("/" in word or "::" in word) and word in info.rooted(item.nodeid))
    )
