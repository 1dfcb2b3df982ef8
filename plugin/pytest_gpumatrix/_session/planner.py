"""Looks at what was collected, and brings in the rest of the plugin only where it is used."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

import pytest

from .hooks_only import HooksOnly
from .names import NAMES, left_to_the_project
from .session_info import SessionInfo

if TYPE_CHECKING:
    from .collection import CollectionWatch
    from .marks import Demands, Entry, Listing, Observer, Rules
    from .outcomes import ResultLog

PLANNER: pytest.StashKey[Planner] = pytest.StashKey()


class Planner(HooksOnly):
    def __init__(self, info: SessionInfo) -> None:
        self.info = info
        self.demands: dict[pytest.Item, Demands] = {}
        self.entries: dict[pytest.Item, Entry] = {}
        #: Takes the listing to the process that reports. A worker replaces it.
        self.announce: Callable[[Listing], None] = self._begin
        #: Takes a usage error there, from a worker in which raising it would show as a crash.
        self.refuse: Callable[[str], None] | None = None
        self.is_worker = False
        self._deselected: list[pytest.Item] = []
        self._collection: CollectionWatch | None = None

    @cached_property
    def observer(self) -> Observer:
        from .marks import Observer

        observer = Observer(self.info, self.demands, self.entries)
        self.info.config.pluginmanager.register(observer, "gpumatrix-observer")
        return observer

    @cached_property
    def result_log(self) -> ResultLog:
        from .outcomes import ResultLog

        result_log = ResultLog(self.info)
        self.info.config.pluginmanager.register(result_log, "gpumatrix-results")
        return result_log

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if self.info.tracks_all_tests and not self.is_worker:
            self.result_log.prepare()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        if self.info.recording:
            from .collection import CollectionWatch

            self._collection = CollectionWatch(self.info)
            self.info.config.pluginmanager.register(self._collection, "gpumatrix-collection")
        yield

    def _begin(self, listing: Listing) -> None:
        self.result_log.begin(listing)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None and (report := outcome.get_result()).failed and self.info.recording:
            from .marks import observe_error

            # pytest keeps the exception on the report until it has offered it to a debugger.
            if raised := getattr(getattr(report, "call", None), "excinfo", None):
                error = raised.value
                if type(error).__name__ in ("CollectError", "ConftestImportFailure"):  # pytest's wrappers
                    error = error.__cause__ or error
                observe_error(report, error, collector.path, self.info.root)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._deselected.extend(items)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        try:
            self._plan(session)
        except pytest.UsageError as error:
            if self.refuse is None:
                raise
            session.items.clear()
            self.refuse(str(error))

    def _plan(self, session: pytest.Session) -> None:
        info = self.info
        items = [*session.items, *(self._deselected if info.tracks_all_tests else ())]
        if self._collection:
            items = list(dict.fromkeys([*items, *self._collection.items]))
        marks = {item: found for item in items if (found := _marks_of(item)) or _names_fixture(item)}
        if not marks and not info.tracks_all_tests:
            return
        from .marks import Listing, Rules, list_entries

        theirs = left_to_the_project(info.config)
        rules = Rules(info)
        self.demands.update(_read(marks, theirs, rules, items if info.tracks_all_tests else ()))
        self.entries.update(list_entries(self.demands, session.items, info))
        finished = [item for item in session.items if item in self.entries and not self.entries[item].runs]
        if finished:
            session.items[:] = [i for i in session.items if i not in self.entries or self.entries[i].runs]
            info.config.hook.pytest_deselected(items=finished)
        left_alone = {mark.name for found in marks.values() for mark in found} & theirs
        if any(_names_fixture(item) and not _has_our_fixture(item) for item in marks):
            left_alone |= {"gpu"}
        listing = Listing(list(self.entries.values()), left_alone=sorted(left_alone))
        if self._collection:
            listing.whole_files = self._collection.whole_files()
            describe_files(listing, self._collection.paths(), info)
        if self.entries:
            self.observer.watch()
        self.announce(listing)


def describe_files(listing: Listing, files: set[Path], info: SessionInfo) -> None:
    """Fills in the places of the suite to which these files belong."""
    from .collection import suite_places

    given = info.context
    listing.places = [*map(Path, given.places)] if given.suite else suite_places(files, info)


def _read(
    marks: dict[pytest.Item, list[pytest.Mark]],
    theirs: frozenset[str],
    rules: Rules,
    also: Sequence[pytest.Item],
) -> dict[pytest.Item, Demands]:
    from .marks import Demands, read_demands

    demands = dict.fromkeys(also, Demands())
    known: dict[object, Demands] = {}  # the tests of a module or a parametrisation share their marks
    for item in dict.fromkeys([*also, *marks]):
        ours = [mark for mark in marks.get(item, ()) if mark.name not in theirs] + rules.marks_for(item)
        has_fixture = _has_our_fixture(item)
        if not ours and not has_fixture:
            continue
        key = (has_fixture, *map(id, ours))
        try:
            demands[item] = known.get(key) or known.setdefault(
                key, read_demands(ours, has_fixture=has_fixture)
            )
        except ValueError as error:
            raise pytest.UsageError(f"{item.nodeid}: {error}") from None
    return demands


def _marks_of(item: pytest.Item) -> list[pytest.Mark]:
    """Closest first. `iter_markers` does the same at three times the cost, which large suites would feel."""
    found = []
    node: pytest.Item | pytest.Collector | None = item
    while node is not None:
        if node.own_markers:
            found += [mark for mark in node.own_markers if mark.name in NAMES]
        node = node.parent
    return found


def _names_fixture(item: pytest.Item) -> bool:
    return "gpu" in getattr(item, "fixturenames", ())


def _has_our_fixture(item: pytest.Item) -> bool:
    """Not where `gpu` is a parameter or the project's own fixture, unless that one builds on ours."""
    if not _names_fixture(item):
        return False
    # pytest has no public way to ask which definition of a fixture a test gets.
    for definition in reversed(item._fixtureinfo.name2fixturedefs.get("gpu", ())):  # type: ignore[attr-defined]
        if definition.func.__module__ == "pytest_gpumatrix._plugin":
            return True
        if "gpu" not in definition.argnames:
            break
    return False
