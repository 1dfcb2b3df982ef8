"""Which stack runs under which profile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

NEWEST = "newest-torch-2.11"
MAXWELL = "maxwell-torch-2.11"  # with the last bitsandbytes that has code for it
LLAMA = "llama-cpp"
#: CUDA 13 has dropped these, so they get what their owners install: CUDA 12's nvcc and bitsandbytes library.
CUDA_12_CARDS = ("M40", "GTX 980", "P100", "P40", "V100")
CARDS = ("M40", "P100", "P40", "V100", "T4", "A100", "RTX 3090", "RTX 4090")
_NATIVE = (NEWEST, "transformers-4.57.6", "bnb-0.50.2", "bnb-0.49.2", "bnb-0.48.2")
_GPU_ONLY = ("-m", "hardware")  # the native run has the CPU halves
#: Only these checks prefetch. And from 7.5, the old int8 code asks for layouts that Hopper lacks.
_PAGED_ONLY = ("-k", "test_paged_")
_TIMED_ONLY = ("-k", "cuda and (_forward or _backward or 8bit_optimizer) and not (autocast or paged)")


@dataclass(frozen=True)
class Job:
    step: str
    stack: str
    profile: str | None = None
    pytest_args: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "/".join(filter(None, [self.step, self.stack, self.profile])).replace(" ", "-")

    @property
    def timed(self) -> bool:
        """Such a run has the card to itself."""
        return self.step == "timings"

    @property
    def simulated(self) -> bool:
        """Such a run ends before the others start, so that it is a prediction of theirs."""
        return self.step == "simulated"

    @property
    def needs_cuda_12(self) -> bool:
        """The old stacks keep nvcc 13, whose refusal of these cards is one of the known faults."""
        return self.stack in _CARD_RUNS and (self.profile or "").partition("+")[0] in CUDA_12_CARDS


_WITHOUT_PREFETCH = ("no-prefetch", *(f"{card}+no-prefetch" for card in CARDS if card != "M40"))
_CARD_RUNS = {NEWEST: CARDS, MAXWELL: ("M40", "GTX 980")}
_OLD_RELEASES = ("bnb-0.42.0", "bnb-0.39.0")
OLD_STACKS = (*_OLD_RELEASES, "bnb-0.42.0-fixed")

#: The longest come first, so that the last to end are short.
JOBS = (
    *(Job("simulated", stack, card) for stack, cards in _CARD_RUNS.items() for card in cards),
    *(Job("simulated", stack, card) for stack in _OLD_RELEASES for card in ("P40", "M40")),
    *(Job("native", stack) for stack in _NATIVE),
    *(Job("cards", stack, card, _GPU_ONLY) for stack, cards in _CARD_RUNS.items() for card in cards),
    *(Job("cards", NEWEST, profile, _PAGED_ONLY) for profile in _WITHOUT_PREFETCH),
    *(Job("old", stack, card) for stack in _OLD_RELEASES for card in ("P40", "M40")),
    *(Job("old", stack, "no-prefetch", _PAGED_ONLY) for stack in _OLD_RELEASES),
    Job("old", "bnb-0.42.0-fixed", "P40"),
    Job("llama", LLAMA),
    *(Job("llama", LLAMA, card, _GPU_ONLY) for card in CARDS),
    *(Job("timings", stack, None, _TIMED_ONLY) for stack in _NATIVE),
)


def select(steps: Sequence[str]) -> list[Job]:
    """A step is a job's name, or its beginning up to a slash."""
    chosen = set()
    for step in steps:
        found = {job for job in JOBS if f"{job.name}/".startswith(f"{step}/")}
        if not found:
            raise ValueError(f"no step is called {step!r}; the jobs are {', '.join(j.name for j in JOBS)}")
        chosen |= found
    return [job for job in JOBS if job in chosen]
