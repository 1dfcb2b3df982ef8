"""Merges the results of several runs into cells. Only this module loads pandas."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from .observation import Observation


def group_many_runs(
    columns: Sequence[Mapping[Observation, Sequence[str]]],
) -> Iterator[dict[str, tuple[Observation, ...]]]:
    """As `merge.group_by_cell`, for up to millions of results."""
    observations = [seen for column in columns for seen in column]
    frame, ids = _frame(columns, observations)
    frame = frame.sort_values(["cell", "observation"])
    ordered = tuple(map(observations.__getitem__, frame["observation"].tolist()))
    firsts = frame.reset_index(drop=True).drop_duplicates("cell")
    bounds = np.append(firsts.index, len(frame))
    checks = ids[firsts["check"].to_numpy()]
    for start, stop in pairwise(np.searchsorted(firsts["column"], np.arange(len(columns) + 1))):
        spans = pairwise(bounds[start : stop + 1].tolist())
        yield dict(zip(checks[start:stop], [ordered[first:last] for first, last in spans], strict=True))


def _frame(
    columns: Sequence[Mapping[Observation, Sequence[str]]],
    observations: Sequence[Observation],
) -> tuple[pd.DataFrame, np.ndarray]:
    """One row for each check of each observation, and the check ids that its `check` numbers stand for."""
    frame = pd.DataFrame({"observation": np.arange(len(observations), dtype="int32")})
    frame["column"] = np.repeat(np.arange(len(columns), dtype="int32"), [len(c) for c in columns])
    checks = [ids for column in columns for ids in column.values()]
    frame = frame.take(np.repeat(frame.index, [len(ids) for ids in checks])).reset_index(drop=True)
    frame["check"], ids = pd.factorize(np.fromiter(chain.from_iterable(checks), object, len(frame)))
    frame["cell"] = frame["column"].astype("int64") * len(ids) + frame["check"]
    return frame, ids
