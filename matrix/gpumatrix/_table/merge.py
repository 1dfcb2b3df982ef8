"""Chooses the observations that make up each cell: one identity a label and target, one suite version."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

from packaging.version import Version

from pytest_gpumatrix._core.records import Run

from .observe import Observation, ObservedRun
from .vocabulary import Target, version_order

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

BUILT_IN_SUITE = "gpumatrix"


def suite_age(run: Run) -> tuple[Version, str, str]:
    """A sort key. A suite's version is a hash, so its release, or else its run's date, tells its age."""
    release, _ = version_order(run.tool if run.suite.name == BUILT_IN_SUITE else "0")
    return release, run.started, run.id


class Selection(NamedTuple):
    """The runs of one label and identity on one target, oldest first."""

    label: str
    target: Target
    runs: list[ObservedRun]
    shown: bool  # false for an identity that a newer one has replaced under this label


def select_runs(runs: Sequence[ObservedRun]) -> Iterator[Selection]:
    """`runs` come oldest first."""
    by_column: dict[tuple[str, Target], list[ObservedRun]] = {}
    for run in runs:
        for target in sorted(run.targets, key=lambda target: target.order):
            by_column.setdefault((run.run.stack.name, target), []).append(run)
    identity = {run: run.run.stack.identity for run in runs}
    for (label, target), candidates in by_column.items():
        # A run that the machine stopped, or that was cut off before its checks, hides no older results.
        started = [run for run in candidates if (run.setback.blame == "stack" if run.setback else run.checks)]
        newest = (started or candidates)[-1]
        by_identity: dict[str, list[ObservedRun]] = {}
        for run in candidates:
            if not run.setback:
                by_identity.setdefault(identity[run], []).append(run)
            elif run in (newest, candidates[-1]):  # a later run has got past any other setback
                by_identity.setdefault(identity[newest], []).append(run)
        for key, own in by_identity.items():
            yield Selection(label, target, own, shown=key == identity[newest])


def group_by_cell(
    columns: Sequence[Mapping[Observation, Sequence[str]]],
) -> Iterator[dict[str, tuple[Observation, ...]]]:
    """For each column, the observations of each check. Each column's come oldest first, and stay so."""
    observations = [seen for column in columns for seen in column]
    frame, ids = _frame(columns, observations)
    frame = _newest_suite_only(frame).sort_values(["cell", "observation"])
    ordered = tuple(map(observations.__getitem__, frame["observation"].tolist()))
    firsts = frame.reset_index(drop=True).drop_duplicates("cell")
    import numpy as np

    bounds = np.append(firsts.index, len(frame))
    checks = ids[firsts["check"].to_numpy()]
    for start, stop in pairwise(np.searchsorted(firsts["column"], np.arange(len(columns) + 1))):
        spans = pairwise(bounds[start : stop + 1].tolist())
        yield dict(zip(checks[start:stop], [ordered[first:last] for first, last in spans], strict=True))


def _frame(
    columns: Sequence[Mapping[Observation, Sequence[str]]], observations: Sequence[Observation]
) -> tuple[pd.DataFrame, np.ndarray]:
    """One row for each check of each observation, and the check ids that its `check` numbers stand for."""
    import numpy as np  # slow to load, and most commands merge nothing
    import pandas as pd

    runs = sorted({seen.run.id: seen.run for seen in observations}.values(), key=suite_age)
    suites = {run.suite: age for age, run in enumerate(runs)}
    numbers = {run.id: (age, suites[run.suite]) for age, run in enumerate(runs)}
    rows = [(*numbers[seen.run.id], seen.evidence == "emulated", seen.reached) for seen in observations]
    frame = pd.DataFrame(rows, columns=["age", "suite", "emulated", "reached"], dtype="int32")
    frame["observation"] = np.arange(len(observations), dtype="int32")
    frame["column"] = np.repeat(np.arange(len(columns), dtype="int32"), [len(c) for c in columns])
    checks = [ids for column in columns for ids in column.values()]
    frame = frame.take(np.repeat(frame.index, [len(ids) for ids in checks])).reset_index(drop=True)
    frame["check"], ids = pd.factorize(np.fromiter(chain.from_iterable(checks), object, len(frame)))
    frame["cell"] = frame["column"].astype("int64") * len(ids) + frame["check"]
    return frame, ids


def _newest_suite_only(frame: pd.DataFrame) -> pd.DataFrame:
    """For each cell and kind of evidence, keeps the newest suite version that got as far as the check."""
    if frame["suite"].nunique() < 2:
        return frame
    rank = frame["reached"].astype("int64") * (int(frame["age"].max()) + 1) + frame["age"]
    newest = rank.groupby(frame["cell"] * 2 + frame["emulated"], sort=False).transform("idxmax")
    suites = frame["suite"].to_numpy()
    import numpy as np

    return frame.take(np.flatnonzero(suites == suites[newest.to_numpy()]))
