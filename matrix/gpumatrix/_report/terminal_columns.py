"""The words of one column in a terminal. What most of its rows share is said once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .._table import ArchGroup
from . import words
from .words import CellLabel

_STAR = " *"
STAR_MEANING = (
    "* unsupported (inspected): an installed build holds no code for the card. "
    "The table shows the run under a profile, as if it had that code."
)
_FEWEST_ROWS = 2


class ColumnWords(NamedTuple):
    heading: str
    evidence: str  # of each cell that names none itself
    cells: list[str]
    has_stars: bool


def column_words(group: ArchGroup, rows: Sequence[int]) -> ColumnWords:
    rolls = [group.rows[number] for number in rows]
    labels = [words.marks(roll, group.were_run) if roll else [] for roll in rolls]
    every = [label for own in labels for label in own]
    has_stars = sum(map(_ran_without_code, every)) >= _FEWEST_ROWS
    shown = [[_as_shown(label, has_stars) for label in own] for own in labels]
    counts = Counter(label.evidence for own in shown for label, _ in own if label.evidence)
    shared = next((kind for kind, count in counts.most_common(1) if count >= _FEWEST_ROWS), None)
    cells = [
        "; ".join(
            f"{label._replace(evidence=None) if label.evidence == shared else label}{star}"
            for label, star in own
        )
        for own in shown
    ]
    evidence = f"({shared})" if shared else ""
    return ColumnWords(words.group_heading(group), evidence, [cell or "n/a" for cell in cells], has_stars)


def _ran_without_code(label: CellLabel) -> bool:
    is_whole = not (label.share or label.emulated_on)
    return (
        is_whole and (label.status, label.evidence) == ("unsupported", "inspected") and bool(label.emulated)
    )


def _as_shown(label: CellLabel, with_star: bool) -> tuple[CellLabel, str]:
    if with_star and label.emulated and _ran_without_code(label):
        return label._replace(status=label.emulated, evidence="emulated", emulated=None), _STAR
    adds_nothing = label.emulated == label.status
    return label._replace(emulated=None) if adds_nothing else label, ""
