"""The words that the terminal and Markdown have in common."""

from __future__ import annotations

from collections.abc import Iterator

from ..._table import EVIDENCE, Target
from ..._table.diff import Change, ChangedChecks, Comparison, Kind, SideResult, Slowdown, TargetSummary

#: In the order shown.
HEADINGS: dict[Kind, str] = {
    "regression": "Regressions",
    "lost coverage": "Lost coverage",
    "new failure": "New failures, with nothing to compare them with",
    "fix": "Fixes",
    "other change": "Other changes",
    "not compared": "Not compared",
}
_PLURALS = {
    "regression": "regressions",
    "lost coverage": "passes lost",
    "new failure": "new failures",
    "slowdown": "slowdowns",
    "fix": "fixes",
    "other change": "other changes",
    "not compared": "not compared",
    "new result": "new results",
}
_LONGEST_TEXT = 300


def entries_of(comparison: Comparison, kind: Kind) -> list[ChangedChecks]:
    return [entry for entry in comparison.entries if entry.change.kind == kind]


def place(comparison: Comparison, entry: ChangedChecks | Slowdown) -> str:
    """The target and the real card, and the stack where there are several."""
    has_several = any(pair.stacks != entry.pair.stacks for pair in comparison.notes)
    target, stack = entry.target, entry.pair.stacks if has_several else ""
    cards = [entry.time.card] if isinstance(entry, Slowdown) else _cards(entry.change, target)
    return shortened(", ".join(filter(None, [str(target), " -> ".join(cards), stack and f"stack {stack}"])))


def _cards(change: Change, target: Target) -> list[str]:
    names = (_card(side, target) for side in (change.old, change.new) if side.card)
    return list(dict.fromkeys(filter(None, names)))


def _card(side: SideResult, target: Target) -> str:
    profile = "a profile of " if side.is_of_named_profile else "a profile on " * (side.evidence == "emulated")
    profile = "a simulated " if side.evidence == "simulated" else profile
    return ", ".join(filter(None, [profile + side.card if target.cc else "", side.box and f"box {side.box}"]))


def box_lines(comparison: Comparison) -> list[str]:
    return [shortened(f"Box {name} {problem}.") for name, problem in comparison.boxes.items()]


def transition(change: Change) -> str:
    old, new = change.old, change.new
    return f"{old.status if old.evidence == new.evidence else old} -> {new}"


def reasons(change: Change) -> Iterator[str]:
    old, new = change.old, change.new
    if new.reason:
        yield shortened(new.reason)
    if old.reason and old.reason != new.reason:
        yield f"before: {shortened(old.reason)}"
    if issue := new.known_issue or old.known_issue:
        yield f"known issue{'' if new.known_issue else ' before'}: {shortened(issue)}"
    if change.remark:
        yield shortened(change.remark)


def details(tally: TargetSummary) -> str:
    """`1 fix; 2 compared (emulated), 1 still failing`."""
    kinds = ", ".join(_count(tally.kinds[kind], kind) for kind in _PLURALS if tally.kinds[kind])
    basis = [f"{tally.compared[kind]:,} compared ({kind})" for kind in EVIDENCE if tally.compared[kind]]
    if tally.still_failing:
        basis.append(f"{tally.still_failing:,} still failing")
    if tally.compared and not tally.ran_again:
        basis.append("from the same runs on both sides")
    if tally.timings:
        basis.append(f"{tally.timings:,} timing{'s' * (tally.timings > 1)}")
    caveat = "the new build has no GPU code for it (inspected)" if tally.lacks_code else ""
    return "; ".join(
        filter(None, [kinds, ", ".join(basis) or "no result has its like on both sides", caveat])
    )


def summary(comparison: Comparison) -> str:
    tallies = comparison.tallies
    totals = {kind: sum(tally.kinds[kind] for tally in tallies.values()) for kind in _PLURALS}
    counts = [_count(total, kind) for kind, total in totals.items() if total and kind != "new result"]
    if not comparison.compared_anything:
        return f"Nothing could be compared{': ' if counts else ''}{', '.join(counts)}."
    unjudged = sum(tally.unjudged for tally in tallies.values())
    sentence = f"{', '.join(counts if totals['regression'] or unjudged else ['No regression', *counts])}."
    if unjudged:
        sentence += f" The old side could not run {unjudged:,} of the failing checks,"
        sentence += " so a regression is not ruled out."
    on_gpu = any(tally.compared for target, tally in tallies.items() if target.cc)
    return sentence if on_gpu else f"{sentence} No GPU result was compared."


def _count(number: int, kind: str) -> str:
    singular = "pass lost" if kind == "lost coverage" else kind
    return f"{number:,} {singular if number == 1 else _PLURALS[kind]}"


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."
