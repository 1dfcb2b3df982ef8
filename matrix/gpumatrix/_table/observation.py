"""What one run saw of a check, and which card that speaks for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pytest_gpumatrix._core.records import BUILT_IN_SUITE, Run, Setback, Timing

from .vocabulary import Evidence, Status, Target

#: How far a run got with a check.
#: left out: the run did not select it.
#: stopped: the run ended before it, or the machine got in its way.
#: blocked: the run reached for it, and an import, a death or a missing package kept it from answering.
#: answered: it passed, failed or skipped itself.
Stage = Literal["left out", "stopped", "blocked", "answered"]


class Source(NamedTuple):
    """Only the runs of one source can agree or disagree: one card never speaks for another."""

    evidence: Evidence
    card: str  # the model that a profile is named for, or else the real card
    box: str

    @property
    def without_box(self) -> Source:
        return Source(self.evidence, self.card, "")

    def __str__(self) -> str:
        return f"{self.card} on {self.box}" if self.box else self.card


@dataclass(eq=False, slots=True)
class Observation:
    """What one run saw on one card model. The checks of a run that ended alike share one."""

    run: Run
    target: Target
    source: Source
    status: Status
    reason: str = ""
    detail: str = ""
    stage: Stage = "answered"
    known_issue: str | None = None
    notes: tuple[str, ...] = ()
    timings: Mapping[str, Timing] = field(default_factory=dict)
    applies: bool = True
    setback: Setback | None = None  # where that is why it is uninstallable
    import_failed: bool = False  # the check's file failed, crashed or hung at collection
    pinned_memory: bool = False  # its managed memory was served from pinned host memory
    out_of_memory: bool = False  # for the size of the profile's card
    peak_memory: int | None = None  # bytes, rounded up
    dropped: tuple[str, ...] = ()  # the libraries that ran on under a profile without code for its card

    @property
    def card(self) -> str:
        return self.source.card

    @property
    def evidence(self) -> Evidence:
        """Nothing was really paged where pinned memory served, so that is no measurement."""
        evidence = self.source.evidence
        return "emulated" if self.pinned_memory and evidence == "measured" else evidence

    @property
    def is_attempt(self) -> bool:
        return self.stage in ("blocked", "answered")

    @property
    def selected(self) -> bool:
        return self.stage != "left out"

    @property
    def is_of_named_profile(self) -> bool:
        """Whether `card` is the model of a profile, and not the card beneath it."""
        return bool(
            self.target.cc and self.run.profile and (self.run.profile.card or self.run.profile.memory)
        )


def place(run: Run, card: int | None) -> tuple[Target, Source]:
    """What a card of this run, or its CPU, speaks for."""
    machine, profile = run.machine, run.profile
    # A test that asked for no GPU may have used one all the same, and so have met the profile.
    evidence: Evidence = "simulated" if run.is_simulated else "emulated" if profile else "measured"
    if card is None:
        return Target(None, machine.os), Source(evidence, f"CPU ({machine.processor})", run.box)
    gpu = machine.gpus[card]
    if profile is None:
        return Target(gpu.cc, machine.os), Source(evidence, gpu.name, run.box)
    # The name has the size too, where a model comes in several.
    name = profile.name.removesuffix("+no-prefetch") if profile.card or profile.memory else gpu.name
    return Target(profile.cc or gpu.cc, machine.os, profile.variant), Source(evidence, name, run.box)


def places(run: Run) -> list[tuple[Target, Source]]:
    """The CPU's, and each card model's."""
    return [place(run, card) for card in (None, *run.machine.models)]


def places_of_imports(run: Run) -> list[tuple[Target, Source]]:
    """A file is imported on the CPU, but the card beside it may decide how that ends.

    A project's file may hold GPU tests that no record lists, so it stands in the card's column too.
    """
    target, cpu = place(run, None)
    cards = [run.profile.name] if run.profile else [run.machine.gpus[n].name for n in run.machine.models]
    beside = [(target, cpu._replace(card=f"{cpu.card} beside {card}")) for card in cards] or [(target, cpu)]
    return beside if run.suite.name == BUILT_IN_SUITE else [*beside, *places(run)[1:]]
