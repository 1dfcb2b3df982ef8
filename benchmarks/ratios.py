"""What every benchmark shares: timing two things in turn, and judging their ratio."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

# A child's peak starts at its parent's size, so a small parent has to start it.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Ratio:
    """`ours / baseline` must be at most `limit`. "Five times faster" is a limit of 1 / 5."""

    name: str
    ours: float
    baseline: float
    limit: float
    unit: str = "s"

    @property
    def met(self) -> bool:
        return self.ours <= self.limit * self.baseline

    def __str__(self) -> str:
        figures = f"{self.ours:.4g} {self.unit} against {self.baseline:.4g} {self.unit}"
        verdict = "met" if self.met else "MISSED"
        return (
            f"{self.name}: {figures} = {self.ours / self.baseline:.3g}, at most {self.limit:.3g}: {verdict}"
        )


def cpu_of_children() -> float:
    """A clock for jobs that are whole programs. A busy machine disturbs it far less than the wall's."""
    if sys.platform == "win32":
        return time.perf_counter()
    import resource

    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def best_times(
    *jobs: Callable[[], object], rounds: int = 3, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Each job's shortest time. They take turns, so that a busy spell of the machine hits all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for position, job in enumerate(jobs):
            start = clock()
            job()
            best[position] = min(best[position], clock() - start)
    return best


def peak_megabytes(command: Sequence[str | Path]) -> float:
    """Of the largest process that the command starts. Linux only."""
    return int(subprocess.check_output([sys.executable, "-S", "-c", _PEAK, *command])) * 1024 / 1e6


def report(ratios: Iterable[Ratio]) -> int:
    """Prints each ratio as it comes, and gives the exit status."""
    status = 0
    for ratio in ratios:
        print(ratio, flush=True)
        status |= not ratio.met
    return status
