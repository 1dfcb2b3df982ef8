"""Which observations of a cell still count.

A pass belongs to the test that ran, and goes when the test changes. A fault belongs to the card that showed
it, and stands until that card model runs again, on that box.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_gpumatrix._core.records import Run, Suite

from .cell import card_result
from .kernels import package_words
from .merge import ColumnRuns
from .observe import Observation, Source
from .suite_state import SuiteStates
from .vocabulary import FAULTS

#: For each suite of a column, the version of one file in it: `_CURRENT`, a higher number for each earlier
#: version, or None where the record does not say.
FileVersions = tuple[int | None, ...]
_CURRENT = 0


class Standing:
    """For one column."""

    def __init__(self, column: ColumnRuns, states: SuiteStates) -> None:
        runs = [*column.runs, *column.left_behind]
        self._states = states
        self._suites = {suite: n for n, suite in enumerate(dict.fromkeys(run.run.suite for run in runs))}
        self._left_behind = {run.run.id for run in column.left_behind}
        self._identities = {run.run.id: run.identity for run in runs}
        self._newest_env = {
            source: run.run.settings.get("env")
            for run in column.runs
            if run.run.suite.files and not run.setback
            for source in run.sources[column.target]
        }
        self._versions: dict[str, FileVersions] = {}
        #: Nothing can be out of date, so every observation counts.
        self.is_plain = len(self._suites) == 1 and not self._left_behind and not runs[0].run.suite.files

    def versions_of(self, file: str) -> FileVersions:
        """Files that changed at the same times give the same answer, so their checks can share cells."""
        if file not in self._versions:
            earlier: dict[str, int] = {}
            self._versions[file] = tuple(self._number(suite, file, earlier) for suite in self._suites)
        return self._versions[file]

    def _number(self, suite: Suite, file: str, earlier: dict[str, int]) -> int | None:
        version = suite.version_of(file)
        if version is None:
            return None
        is_current = version == self._states[suite.name].version_of(file)
        return _CURRENT if is_current else earlier.setdefault(version, len(earlier) + 1)

    def counting(self, observations: Sequence[Observation], versions: FileVersions) -> list[Observation]:
        """They come oldest first, and stay so."""
        by_source: dict[Source, list[Observation]] = {}
        for seen in observations:
            by_source.setdefault(seen.source, []).append(seen)
        kept: dict[Observation, Observation] = {}
        for source, own in by_source.items():
            last = _last_reached(own)
            tested = self._tested(last.run, versions)
            later = (
                observations[observations.index(last) + 1 :] if len(by_source) > 1 and not source.box else ()
            )
            # Runs from before boxes were named must not stand for ever beside them.
            if not any(
                seen.reached
                and seen.source.without_box == source
                and self._tested(seen.run, versions) != tested
                for seen in later
            ):
                alike = [seen for seen in own if self._tested(seen.run, versions) == tested]
                kept.update(self._of_one_card(alike, own, observations, versions))
        return [kept[seen] for seen in observations if seen in kept]

    def _tested(self, run: Run, versions: FileVersions) -> object:
        """Runs may be counted together only if they agree in this."""
        version = versions[self._suites[run.suite]]
        return self._identities[run.id], run.suite if version is None else version, run.settings.get("env")

    def _of_one_card(
        self,
        alike: list[Observation],
        own: list[Observation],
        every: Sequence[Observation],
        versions: FileVersions,
    ) -> Iterator[tuple[Observation, Observation]]:
        """Each observation that counts, and what it counts as."""
        telling = [seen for seen in alike if seen.status != "untested"]
        status = card_result(telling).status if telling else "untested"
        last = (telling or alike)[-1]
        version = versions[self._suites[last.run.suite]]
        if last.run.id in self._left_behind:
            if status in (*FAULTS, "uninstallable"):
                yield from ((seen, _with_versions(seen)) for seen in telling)
        elif status not in ("works", "untested"):
            yield from ((seen, seen) for seen in alike)
        elif why := status == "works" and self._why_outdated(last, own, version):
            reason = f"it passed on {last.run.started[:10]}, but {why}"
            yield last, replace(last, status="untested", reason=reason, timings={}, dropped=())
        elif version is not None or last.run.suite == _newest_suite(every, last):
            yield from ((seen, seen) for seen in alike)

    def _why_outdated(self, last_pass: Observation, own: list[Observation], version: int | None) -> str:
        retiring = [seen for seen in own[own.index(last_pass) :] if seen.retires_passes]
        if retiring:
            return f"since then {retiring[-1].reason}"
        if version is None:
            return ""
        if version != _CURRENT:
            return "the test, or a file that it depends on, has changed since"
        env = last_pass.run.settings.get("env")
        return (
            "the stack's env has changed since" if self._newest_env.get(last_pass.source, env) != env else ""
        )


def _last_reached(observations: Sequence[Observation]) -> Observation:
    return next((seen for seen in reversed(observations) if seen.reached), observations[-1])


def _newest_suite(observations: Sequence[Observation], like: Observation) -> Suite:
    """Where a record has no versions of files, the newest suite that got as far as the check wins."""
    return _last_reached([seen for seen in observations if seen.evidence == like.evidence]).run.suite


def _with_versions(seen: Observation) -> Observation:
    packages = ", ".join(package_words(*entry) for entry in seen.run.stack.packages.items())
    then = f"{seen.source} last ran on {seen.run.started[:10]}, with {packages or 'other versions'}"
    return replace(seen, reason=f"{seen.reason} ({then})")
