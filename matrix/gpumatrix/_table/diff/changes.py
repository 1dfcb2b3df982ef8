"""What became of one check: like evidence with like, and each card model with itself."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ..cell import RECENT_RUNS, CardResult, Cell, EvidencedStatus, Facts, derive_cell
from ..observation import Source
from ..vocabulary import FAULTS, PASSES, Evidence, Status

Kind = Literal[
    "regression", "lost coverage", "new failure", "fix", "other change", "not compared", "new result", "same"
]
_RUN: tuple[Evidence, ...] = ("measured", "emulated", "simulated")


@dataclass(frozen=True)
class SideResult:
    """What one side says about a check, for one kind of evidence, card model and box."""

    status: Status
    evidence: Evidence | None = None
    card: str = ""  # the model that a profile is named for, or else the real one
    reason: str = ""
    known_issue: str = ""
    runs: int = field(default=0, compare=False)
    passes: int = field(default=0, compare=False)
    box: str = ""
    is_of_named_profile: bool = False
    passed: tuple[bool, ...] = field(default=(), compare=False)  # each run, oldest first

    @classmethod
    def of(cls, finding: EvidencedStatus) -> SideResult:
        passes = sum(card.counts.get(status, 0) for card in finding.cards for status in PASSES)
        runs = sum(len(card.observations) for card in finding.cards)
        names = ", ".join(dict.fromkeys(card.name for card in finding.cards))
        issue = finding.link or finding.known_issue
        reading = cls(finding.status, finding.evidence, names, finding.reason, issue, runs, passes)
        if len(finding.cards) != 1:
            return reading
        [card] = finding.cards
        passed = tuple(seen.status in PASSES for seen in card.observations)
        named = card.example.is_of_named_profile
        return replace(reading, reason=card.reason, box=card.box, is_of_named_profile=named, passed=passed)

    @property
    def source(self) -> Source | None:
        return Source(self.evidence, self.card, self.box) if self.evidence else None

    def __str__(self) -> str:
        return f"{self.status} ({self.evidence})" if self.evidence else self.status


class Change(NamedTuple):
    kind: Kind
    old: SideResult
    new: SideResult
    remark: str = ""

    @property
    def was_compared(self) -> bool:
        """Two stacks that do not install tell nothing about a check."""
        statuses = {self.old.status, self.new.status}
        return "untested" not in statuses and statuses != {"uninstallable"}


def compare_cells(old: Cell, new: Cell, *, in_sequence: bool = False) -> Iterator[Change]:
    """One change for each kind of evidence, card model and box that either side has. Reports are no runs.

    `in_sequence` says that the new runs follow the old ones on the same machines.
    """
    lacked_code, lacks_code = old.findings.get("inspected"), new.findings.get("inspected")
    for evidence in _RUN:
        for before, after in _alike(old, new, evidence):
            # Inspection speaks for every card of a target. Only a measurement outranks it.
            if lacks_code and not lacked_code and before and before.passes and "measured" not in new.findings:
                remark = f"the code path under the profile: {after.status}" if after else ""
                yield Change("regression", before, SideResult.of(lacks_code), remark)
            elif before and after:
                is_sequel = in_sequence and before.status == "flaky" and after.status in (*FAULTS, *PASSES)
                change = _after_flaky(before, after) if is_sequel else _between(before, after)
                if lacked_code and lacks_code and evidence != "measured" and change.kind != "same":
                    change = change._replace(remark=f"still unsupported (inspected): {lacks_code.reason}")
                yield change
            elif before:
                yield _gone(before, old, new)
            elif after and after.status == "works" and lacked_code and _has_gained_code(old, new, after):
                yield Change("fix", SideResult.of(lacked_code), after)
            elif after:
                is_failure = after.status in FAULTS or after.status == "uninstallable"
                yield Change("new failure" if is_failure else "new result", _untested(old, after), after)


def _has_gained_code(old: Cell, new: Cell, after: SideResult) -> bool:
    return after.evidence == "measured" and old.evidence == "inspected" and "inspected" not in new.findings


def _alike(old: Cell, new: Cell, evidence: Evidence) -> Iterator[tuple[SideResult | None, SideResult | None]]:
    before, after = _by_card(old, evidence), _by_card(new, evidence)
    named = any(reading.is_of_named_profile for reading in (*before.values(), *after.values()))
    if evidence == "emulated" and before and after and not named and not before.keys() & after.keys():
        # An architecture's profile speaks for a code path, not for the card beneath it.
        yield SideResult.of(old.findings[evidence]), SideResult.of(new.findings[evidence])
        return
    newcomers = [label for label in after if label not in before]
    for label, reading in before.items():
        # A box that the other side lacks is held against one of the same model that only the other side has.
        like = label if label in after else next((n for n in newcomers if after[n].card == reading.card), "")
        newcomers = [other for other in newcomers if other != like]
        yield reading, after.get(like)
    yield from ((None, after[label]) for label in newcomers)


def _by_card(cell: Cell, evidence: Evidence) -> dict[str, SideResult]:
    finding = cell.findings.get(evidence)
    return {card.label: _reading(card, evidence) for card in finding.cards} if finding else {}


def _reading(card: CardResult, evidence: Evidence) -> SideResult:
    return SideResult.of(derive_cell(card.observations, Facts()).findings[evidence])


def _between(old: SideResult, new: SideResult) -> Change:
    if old.status == new.status:
        return Change("not compared" if old.status == "uninstallable" else "same", old, new)
    if old.status in PASSES or new.status == "uninstallable":
        return Change("regression", old, new)
    if old.status == "flaky" and old.passes:
        # What passed now and then can pass once, or fail once, by chance.
        if new.status != "unsupported" and new.runs < old.runs:
            return Change("other change", old, new, f"it was flaky, so it takes {old.runs} runs to tell")
        return Change("fix" if new.status in PASSES else "regression", old, new)
    return Change("fix" if new.status in PASSES else "other change", old, new)


def _after_flaky(old: SideResult, new: SideResult) -> Change:
    """A break is told once, when it begins or is confirmed. A flaky check is not told each time."""
    had_just_broken = old.passed == tuple(sorted(old.passed, reverse=True))  # passes, and then a fault
    if had_just_broken and new.status in PASSES:
        return Change(
            "fix", old, new, f"it failed once, and stays flaky until {RECENT_RUNS} runs have passed"
        )
    if had_just_broken:
        return Change("other change", old, new, "it failed last time too")
    if not any((old.passed + new.passed)[-2:]):
        return Change("regression", old, new, "it was flaky, and has now gone wrong twice in a row")
    return Change("same" if new.status == "flaky" else "other change", old, new, "it has been flaky lately")


def _gone(before: SideResult, old: Cell, new: Cell) -> Change:
    """A pass is lost, unless the check now passes on another card model, or on the real card."""
    after = _untested(new, before)
    was_tried = any(seen.source == before.source for seen in new.observations)
    successors = [
        reading
        for evidence in _RUN
        for card, reading in _by_card(new, evidence).items()
        if card not in _by_card(old, evidence) and evidence in ("measured", before.evidence)
    ]
    replaced = not was_tried and successors and all(reading.status in PASSES for reading in successors)
    return Change("lost coverage" if before.passes and not replaced else "not compared", before, after)


def _untested(cell: Cell, other: SideResult) -> SideResult:
    """Why this cell has nothing to set against the other side's reading."""
    untested = SideResult("untested", reason=cell.reason)
    own = [seen for seen in cell.observations if seen.source == other.source]
    if own:
        return replace(untested, reason=derive_cell(own, Facts()).reason)
    unlike = [
        f"{reading} on {reading.source}" for evidence in _RUN for reading in _by_card(cell, evidence).values()
    ]
    if unlike:
        return replace(untested, reason=f"no like result; there is only {', '.join(unlike)}")
    # The reason of a cell with findings is theirs.
    return (
        replace(untested, reason=derive_cell(cell.observations, Facts()).reason)
        if cell.findings
        else untested
    )
