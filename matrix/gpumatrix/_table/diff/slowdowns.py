"""Times that grew beyond the noise, on one card model, without a profile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from pytest_gpumatrix._core.records import Timing

from ..cell import Cell

LEAST_GROWTH = 0.10
NOISE_FACTOR = 2
RULE = (
    f"A slowdown is a median that grew by over {LEAST_GROWTH:.0%}, and by over {NOISE_FACTOR} times the "
    "noise of both sides together, on one card model."
)


class Time(NamedTuple):
    median_ms: float
    noise_ms: float

    @classmethod
    def of(cls, runs: Sequence[Timing]) -> Time:
        """The noise is the spread within a run or between runs, whichever is greater."""
        medians = [run.median_ms for run in runs]
        within = median(run.spread_ms for run in runs)
        return cls(median(medians), max(within, max(medians) - min(medians)))

    def __str__(self) -> str:
        return f"{self.median_ms:.4g} ms (noise {self.noise_ms:.2g})"


class TimeChange(NamedTuple):
    name: str
    card: str
    old: Time
    new: Time

    @property
    def ratio(self) -> float:
        return self.new.median_ms / self.old.median_ms

    @property
    def is_slowdown(self) -> bool:
        noise = NOISE_FACTOR * (self.old.noise_ms + self.new.noise_ms)
        return self.new.median_ms - self.old.median_ms > max(noise, LEAST_GROWTH * self.old.median_ms)


def compare_times(old: Cell, new: Cell) -> Iterator[TimeChange]:
    before, after = _times(old), _times(new)
    for card, name in sorted(before.keys() & after.keys()):
        if before[card, name].median_ms > 0:  # or else it lay below the clock's resolution
            yield TimeChange(name, card, before[card, name], after[card, name])


def _times(cell: Cell) -> dict[tuple[str, str], Time]:
    measured = cell.findings.get("measured")
    cards = measured.cards if measured else ()
    return {(card.label, name): Time.of(runs) for card in cards for name, runs in card.timings.items()}
