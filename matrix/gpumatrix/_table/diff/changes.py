"""What became of one check: like evidence with like, and each card model with itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ..cell import CardResult, Cell, EvidencedStatus, Facts, derive_cell
from ..vocabulary import FAULTS, Evidence, Status

Kind = Literal[
    "regression", "lost coverage", "new failure", "fix", "other change", "not compared", "new result", "same"
]
_RUN: tuple[Evidence, ...] = ("measured", "emulated")


@dataclass(frozen=True)
class Reading:
    """What one side says about a check, for one kind of evidence and one card model."""

    status: Status
    evidence: Evidence | None = None
    card: str = ""  # the real one, also under a profile
    reason: str = ""
    known_issue: str = ""
    runs: int = field(default=0, compare=False)
    passes: int = field(default=0, compare=False)

    @classmethod
    def of(cls, finding: EvidencedStatus) -> Reading:
        passes = sum(card.counts.get("works", 0) for card in finding.cards)
        runs = sum(len(card.observations) for card in finding.cards)
        names = ", ".join(card.label for card in finding.cards)
        issue = finding.link or finding.known_issue
        return cls(finding.status, finding.evidence, names, finding.reason, issue, runs, passes)

    def __str__(self) -> str:
        return f"{self.status} ({self.evidence})" if self.evidence else self.status


class Change(NamedTuple):
    kind: Kind
    old: Reading
    new: Reading
    remark: str = ""

    @property
    def was_compared(self) -> bool:
        """Two stacks that do not install tell nothing about a check."""
        statuses = {self.old.status, self.new.status}
        return "untested" not in statuses and statuses != {"uninstallable"}


def compare_cells(old: Cell, new: Cell) -> Iterator[Change]:
    """One change for each kind of evidence and card model that either side has. Reports are no runs."""
    lacked_code, lacks_code = old.findings.get("inspected"), new.findings.get("inspected")
    for evidence in _RUN:
        for before, after in _alike(old, new, evidence):
            # Inspection speaks for every card of a target. Only a measurement outranks it.
            if lacks_code and not lacked_code and before and before.passes and "measured" not in new.findings:
                remark = f"the code path under the profile: {after.status}" if after else ""
                yield Change("regression", before, Reading.of(lacks_code), remark)
            elif before and after:
                change = _between(before, after)
                if lacked_code and lacks_code and evidence == "emulated" and change.kind != "same":
                    change = change._replace(remark=f"still unsupported (inspected): {lacks_code.reason}")
                yield change
            elif before:
                yield _gone(before, old, new)
            elif after and after.status == "works" and lacked_code and _has_gained_code(old, new, after):
                yield Change("fix", Reading.of(lacked_code), after)
            elif after:
                is_failure = after.status in FAULTS or after.status == "uninstallable"
                yield Change("new failure" if is_failure else "new result", _untested(old, after), after)


def _has_gained_code(old: Cell, new: Cell, after: Reading) -> bool:
    return after.evidence == "measured" and old.evidence == "inspected" and "inspected" not in new.findings


def _alike(old: Cell, new: Cell, evidence: Evidence) -> Iterator[tuple[Reading | None, Reading | None]]:
    before, after = _by_card(old, evidence), _by_card(new, evidence)
    if evidence == "emulated" and before and after and not before.keys() & after.keys():
        # A profile speaks for a code path, not for the card beneath it.
        yield Reading.of(old.findings[evidence]), Reading.of(new.findings[evidence])
    else:
        yield from ((before.get(card), after.get(card)) for card in sorted({*before, *after}))


def _by_card(cell: Cell, evidence: Evidence) -> dict[str, Reading]:
    finding = cell.findings.get(evidence)
    return {card.label: _reading(card, evidence) for card in finding.cards} if finding else {}


def _reading(card: CardResult, evidence: Evidence) -> Reading:
    return Reading.of(derive_cell(card.observations, Facts()).findings[evidence])


def _between(old: Reading, new: Reading) -> Change:
    if old.status == new.status:
        return Change("not compared" if old.status == "uninstallable" else "same", old, new)
    if old.status == "works" or new.status == "uninstallable":
        return Change("regression", old, new)
    if old.status == "flaky" and old.passes:
        # What passed now and then can pass once, or fail once, by chance.
        if new.status != "unsupported" and new.runs < old.runs:
            return Change("other change", old, new, f"it was flaky, so it takes {old.runs} runs to tell")
        return Change("fix" if new.status == "works" else "regression", old, new)
    return Change("fix" if new.status == "works" else "other change", old, new)


def _gone(before: Reading, old: Cell, new: Cell) -> Change:
    """A pass is lost, unless the check now passes on another card model, or on the real card."""
    after = _untested(new, before)
    was_tried = any((s.evidence, str(s.source)) == (before.evidence, before.card) for s in new.observations)
    successors = [
        reading
        for evidence in _RUN
        for card, reading in _by_card(new, evidence).items()
        if card not in _by_card(old, evidence) and evidence in ("measured", before.evidence)
    ]
    replaced = not was_tried and successors and all(reading.status == "works" for reading in successors)
    return Change("lost coverage" if before.passes and not replaced else "not compared", before, after)


def _untested(cell: Cell, other: Reading) -> Reading:
    """Why this cell has nothing to set against the other side's reading."""
    untested = Reading("untested", reason=cell.reason)
    own = [
        seen
        for seen in cell.observations
        if (seen.evidence, str(seen.source)) == (other.evidence, other.card)
    ]
    if own:
        return replace(untested, reason=derive_cell(own, Facts()).reason)
    unlike = [
        f"{reading} on {reading.card}" for evidence in _RUN for reading in _by_card(cell, evidence).values()
    ]
    if unlike:
        return replace(untested, reason=f"no like result; there is only {', '.join(unlike)}")
    # The reason of a cell with findings is theirs.
    return (
        replace(untested, reason=derive_cell(cell.observations, Facts()).reason)
        if cell.findings
        else untested
    )
