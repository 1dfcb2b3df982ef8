"""Gathers what the runs of a column observed, and what follows from that for checks without a result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_gpumatrix._core.records import holds

from .checks import INSTALL, CheckIndex
from .merge import ColumnRuns
from .observe import Observation, ObservedRun, place, setback_observations
from .suite_state import file_of
from .vocabulary import Target

_Observed = Iterator[tuple[Observation, list[str]]]


def gather(column: ColumnRuns, index: CheckIndex) -> dict[Observation, list[str]]:
    """Each observation with its checks, oldest suite first."""
    runs = sorted([*column.runs, *column.left_behind], key=index.ages.__getitem__)
    mended_at = _mended_at(runs, index)
    observed = {}
    for position, run in enumerate(runs):
        mended = {collector for collector in run.collectors if mended_at[collector] > position}
        sources = column.left_behind.get(run)
        for seen, checks in _of_run(run, column.target, index):
            if sources is None or seen.source in sources:
                observed[seen] = [check for check in checks if check not in mended] if mended else checks
    return observed


def _of_run(run: ObservedRun, target: Target, index: CheckIndex) -> _Observed:
    for seen, checks in run.observed.items():
        usually_on_gpu = index.seen_on_gpu and not seen.target.cc and index.seen_on_gpu.intersection(checks)
        if usually_on_gpu and run.run.machine.gpus:
            yield from _short_of_the_gpu(run, seen, checks, target, index)
        elif seen.target == target:
            yield seen, checks
    for seen in setback_observations(run.run, run.setback) if run.setback else ():
        if seen.target == target:
            yield seen, list(index.expected([run], on_gpu=bool(target.cc)).numbers) or [INSTALL.id]
    if run.collectors and run.run.suite.files:
        yield from _not_collected(run, target, index)


def _short_of_the_gpu(
    run: ObservedRun, seen: Observation, checks: list[str], target: Target, index: CheckIndex
) -> _Observed:
    """Other runs saw these checks use a GPU unasked. This one had a GPU, and they did not get to it."""
    if seen.target == target:
        stay = [check for check in checks if seen.status != "untested" or not index.checks[check].seen]
        yield seen, stay
        return
    reason = seen.reason if seen.status == "untested" else f"it did no work on the GPU ({seen.status} on cpu)"
    for applies in (True, False):
        own = [check for check in checks if check in index.seen_on_gpu and index.checks[check].gpu == applies]
        for stand_in in _untested(run, target, reason) if own else ():
            stand_in.applies, stand_in.selected = applies, seen.selected
            stand_in.reached, stand_in.retires_passes = seen.reached, seen.reached or seen.retires_passes
            yield stand_in, own


def _not_collected(run: ObservedRun, target: Target, index: CheckIndex) -> _Observed:
    """What a folder, file or class may have held is untested, whatever it did before."""
    expected = index.expected([run], on_gpu=bool(target.cc)).numbers
    listed = {check.id for check in run.checks}
    for collector in sorted(run.collectors):
        held = [check for check in index.held_by(collector) if check in expected and check not in listed]
        for seen in _untested(run, target, f"{collector} was not collected") if held else ():
            seen.reached, seen.retires_passes = False, True
            yield seen, held


def _untested(run: ObservedRun, target: Target, reason: str) -> Iterator[Observation]:
    for card in (None, *run.run.machine.models):
        if place(run.run, card)[0] == target:
            yield Observation(run.run, *place(run.run, card), "untested", reason)


def _mended_at(runs: Sequence[ObservedRun], index: CheckIndex) -> dict[str, int]:
    """For each collector that failed, the position of the last run in which it did not; or else -1."""

    def mends(run: ObservedRun, collector: str) -> bool:
        if collector in run.collectors:
            return False
        if index.states[run.run.suite.name].accounts_for(run.run, file_of(collector)):
            return True
        return any(holds(collector, file) for file in run.files)

    return {
        collector: next((n for n in reversed(range(len(runs))) if mends(runs[n], collector)), -1)
        for collector in set().union(*(run.collectors for run in runs))
    }
