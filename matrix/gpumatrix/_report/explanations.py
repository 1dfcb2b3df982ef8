"""What `gpumatrix explain` says about the errors in a table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from .._table import FAULTS, EvidencedStatus, Observation, Table, Target

if TYPE_CHECKING:  # `explain` is slow to import, and a table without errors does without it
    from .._answers.explain import Finding as Explanation
    from .._answers.explain import LogMatches

_EXPLAINED = {*FAULTS, "uninstallable"}
_BATCH = 100_000  # characters; in a longer log, explain passes over lines that differ only in their numbers
_LONGEST_ERROR = 20_000


class Explanations:
    """Each distinct error is read once. Most have no known cause, which a whole batch shows quickly."""

    def __init__(self, table: Table) -> None:
        cells = (
            cell for column in table.columns.values() if column.runs for cell in set(column.cells.values())
        )
        errors = {_error(seen) for cell in cells for f in cell.findings.values() if (seen := _example(f))}
        self._matches: dict[str, LogMatches] = {}
        for batch in _batches(sorted(errors, key=lambda error: error.rpartition("\n")[::-1])):
            from .._answers.explain import find_matches

            if len(batch) == 1 or find_matches(["\n".join(batch)]).may_explain:
                self._matches.update(
                    {error: found for error in batch if (found := find_matches([error])).may_explain}
                )
        self._explain = lru_cache(maxsize=None)(self._best_explanation)

    def of(self, finding: EvidencedStatus) -> Explanation | None:
        seen = _example(finding)
        if seen is None or (error := _error(seen)) not in self._matches:
            return None
        packages = seen.run.stack.packages
        return self._explain(
            error,
            seen.target,
            seen.card if seen.evidence == "measured" and seen.target.cc else "",
            packages["torch"].cuda if "torch" in packages else None,
            seen.run.machine.driver.version,
            tuple((name, package.version) for name, package in packages.items()),
        )

    def _best_explanation(
        self,
        error: str,
        target: Target,
        card: str,
        cuda: str | None,
        driver: str | None,
        versions: tuple[tuple[str, str], ...],
    ) -> Explanation | None:
        from .._answers.explain import rank_findings, stated_setting

        matches = self._matches[error]
        try:
            stated = stated_setting(target.cc, card, target.os, cuda, driver, dict(versions))
            return next(iter(rank_findings(matches, stated.over(matches.setting.setting()))), None)
        except ValueError:  # a stranger's record may hold a version that is none
            return None


def _example(finding: EvidencedStatus) -> Observation | None:
    return finding.example if finding.status in _EXPLAINED else None


def _error(seen: Observation) -> str:
    return f"{seen.detail}\n{seen.reason}"[-_LONGEST_ERROR:]


def _batches(errors: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for error in errors:
        if size + len(error) > _BATCH:
            yield batch
            batch, size = [], 0
        batch.append(error)
        size += len(error) + 1
    if batch:
        yield batch
