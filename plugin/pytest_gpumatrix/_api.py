"""What a test can ask and say while it runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from ._core import Capability


@dataclass
class Remarks:
    """What the running test has said."""

    refusal: str | None = None
    used_gpu: bool = False
    about_numbers: bool = False
    notes: list[str] = field(default_factory=list)
    timings: dict[str, list[float]] = field(default_factory=dict)


#: The last entry is the running test's. There are more where pytester runs a test inside a test.
running: list[Remarks] = [Remarks()]


@dataclass(frozen=True)
class Gpu:
    """The card that a test was given. Under a profile, the card that the profile describes."""

    name: str
    cc: Capability
    memory: int  # bytes
    prefetch: bool
    devices: tuple[str, ...]  # as many as the test's `count=`
    emulated: bool = False  # a profile answers for the card
    simulated: bool = False  # and no GPU is beneath it

    @property
    def arch(self) -> str:
        return self.cc.arch

    @property
    def device(self) -> str:
        """`cuda:0`, as torch takes it."""
        return self.devices[0]

    def confirm_use(self) -> None:
        """Says that the test has proved, without torch, that its work ran on this card."""
        running[-1].used_gpu = True


def unsupported(reason: str) -> NoReturn:
    """Ends the test: this cannot work here, by design. Its cell is `unsupported`."""
    import pytest

    __tracebackhide__ = True
    running[-1].refusal = reason
    pytest.skip(f"unsupported: {reason}")


def about_numbers() -> None:
    """Says that the test compares computed values, so it is untested if a simulation made some up."""
    running[-1].about_numbers = True


def note(text: str) -> None:
    """Adds a line to the test's cell."""
    running[-1].notes.append(str(text))


def timing(name: str, samples_ms: Sequence[float]) -> None:
    """Records the median and spread of these times. Under a profile they are dropped."""
    if len(samples_ms) < 3 or not all(0 <= sample < float("inf") for sample in samples_ms):
        raise ValueError(f"timing {name!r} needs three or more finite times, in milliseconds")
    running[-1].timings[str(name)] = [float(sample) for sample in samples_ms]
