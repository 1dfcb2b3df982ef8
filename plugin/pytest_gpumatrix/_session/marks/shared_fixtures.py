"""The fixtures that outlive a test: which tests rest on each, and whose work each one does."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest

_OWN_SCOPES = ("function", "class")


@dataclass(eq=False)
class SharedFixture:
    """One set-up of a fixture."""

    name: str  # unique in this process
    scope: pytest.Collector | pytest.Item
    asked_by: SharedFixture | None  # the one that asked for it by `getfixturevalue`


class SharedFixtures:
    """pytest has no public way to ask which definitions of fixtures a test got."""

    def __init__(self) -> None:
        self._alive: dict[object, SharedFixture] = {}  # by definition
        self._numbers = itertools.count()
        self._in_set_up: SharedFixture | None = None

    @contextmanager
    def setting_up(self, definition: Any, scope: pytest.Collector | pytest.Item) -> Iterator[SharedFixture]:
        outer = self._in_set_up
        fixture = SharedFixture(f"{definition.argname} {next(self._numbers)}", scope, outer)
        if not str(definition.func.__module__).startswith("_pytest.") or definition.argname[0] == "_":
            self._alive[definition] = (
                fixture  # of pytest's own, only those that call `setUpClass` and the like
            )
        self._in_set_up = fixture
        try:
            yield fixture
        finally:
            self._in_set_up = outer

    def of(self, item: pytest.Item) -> dict[SharedFixture, bool]:
        """Those that it rests on, and whether their work is its own. That of a warm-up is no test's."""
        active = getattr(getattr(item, "_request", None), "_fixture_defs", {}) if self._alive else {}
        used = {name: self._alive[own] for name, own in active.items() if own in self._alive}
        if not used:
            return {}
        info = item._fixtureinfo  # type: ignore[attr-defined]
        named = {*info.argnames, *(name for mark in item.iter_markers("usefixtures") for name in mark.args)}
        automatic = {name for name in info.initialnames if name in active and name not in named}
        at_run_time = active.keys() - info.names_closure
        wanted = [
            *named,
            *(name for name in automatic if active[name].scope in _OWN_SCOPES),
            *(name for name in at_run_time if name not in used or used[name].asked_by is None),
        ]
        for name in wanted:
            wanted += (other for other in getattr(active.get(name), "argnames", ()) if other not in wanted)
        return {fixture: name in wanted for name, fixture in used.items()}

    def ending_before(self, following: pytest.Item | None) -> list[str]:
        """The names of those that the teardown before this test will end."""
        kept = following.listchain() if following and self._alive else ()
        return [fixture.name for fixture in self._alive.values() if fixture.scope not in kept]

    def forget(self, definition: object) -> None:
        self._alive.pop(definition, None)
