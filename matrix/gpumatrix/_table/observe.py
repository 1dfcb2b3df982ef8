"""Turns a record into observations: which target each result speaks for, and what it says."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from pytest_gpumatrix._core.records import Check, Compile, Record, Result, Run, Setback, Timing, is_stand_in

from .._base import excusing_fault
from .vocabulary import Evidence, Status, Target

_STATUS: dict[str, Status] = {"passed": "works", "failed": "fails", "crashed": "crashes", "hung": "hangs"}
#: Coarse, so that checks which ended alike still share one observation.
_MEMORY_STEP = 256 * 2**20
_DIED = "pytest was killed or crashed while it ran, and only --gpumatrix-isolate tells which"
_SKIPS = {
    "floor": "the card lies below a hardware floor",
    "refused": "the check refused this card",
    "inapplicable": "it does not apply here",
    "no-gpu": "it needs a GPU",
    "emulation": "a profile cannot answer it",
    "deselected": "deselected",
}


class Source(NamedTuple):
    """Only the runs of one source can agree or disagree: one card never speaks for another."""

    evidence: Evidence
    card: str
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
    card: str  # the model that a profile is named for, or else the real card
    evidence: Evidence  # measured or emulated
    status: Status
    reason: str = ""
    detail: str = ""
    known_issue: str | None = None
    notes: tuple[str, ...] = ()
    timings: Mapping[str, Timing] = field(default_factory=dict)
    applies: bool = True
    reached: bool = True  # false where the run never got to the check, or the machine got in its way
    selected: bool = True  # false where the run's arguments left the check out
    retires_passes: bool = False  # it is untested, and shows that earlier passes no longer hold
    out_of_memory: bool = False  # for the size of the profile's card
    peak_memory: int | None = None  # bytes, rounded up
    dropped: tuple[str, ...] = ()  # the libraries that ran on under a profile without code for its card

    @property
    def is_of_named_profile(self) -> bool:
        """Whether `card` is the model of a profile, and not the card beneath it."""
        return bool(
            self.target.cc and self.run.profile and (self.run.profile.card or self.run.profile.memory)
        )

    @property
    def source(self) -> Source:
        return Source(self.evidence, self.card, self.run.box)


@dataclass(eq=False)
class ObservedRun:
    """What the table keeps of a record."""

    run: Run
    checks: list[Check]
    observed: dict[Observation, list[str]]  # each with the ids of its checks
    compiles: list[Compile]
    setback: Setback | None
    complete: bool
    collectors: set[str]

    @property
    def is_of_a_stack(self) -> bool:
        """Not one that only asked compilers."""
        return bool(self.checks or self.setback or not self.compiles)

    @cached_property
    def identity(self) -> str:
        return self.run.stack.identity

    @cached_property
    def sources(self) -> dict[Target, set[Source]]:
        """For every target that the run was made for, whatever became of it."""
        sources: dict[Target, set[Source]] = {}
        for card in (None, *self.run.machine.models):
            target, name, evidence = place(self.run, card)
            sources.setdefault(target, set()).add(Source(evidence, name, self.run.box))
        return sources

    @cached_property
    def files(self) -> set[str]:
        """Those of which it lists a test."""
        tests = (check.id for check in self.checks if check.id not in self.collectors)
        return {check.partition("::")[0] for check in tests if not is_stand_in(check)}


def observe(record: Record) -> ObservedRun:
    run = record.run
    asks_for_gpu = {check.id: check.gpu for check in record.checks}
    alike: dict[Any, tuple[Result, list[str]]] = {}
    for r in record.results:
        gpu = asks_for_gpu.get(r.check, r.card is not None)
        timed = id(r) if r.timings else None
        key = (
            gpu,
            r.outcome,
            r.card,
            r.cuda_unused,
            r.cause,
            r.reason,
            r.detail,
            r.known_issue,
            r.notes,
            r.error,
            r.out_of_memory,
            r.dropped,
            r.peak_memory and _rounded_up(r.peak_memory),
            timed,
        )
        if key in alike:
            alike[key][1].append(r.check)
        else:
            alike[key] = (r, [r.check])

    observed: dict[Observation, list[str]] = {}
    answered: dict[tuple[Target, str], set[str]] = {}
    for (gpu, *_), (result, ids) in alike.items():
        for observation in _observations(run, result, gpu):
            observed[observation] = ids
            answered.setdefault((observation.target, observation.card), set()).update(ids)
    observed.update(_interrupted(record, answered))

    unlisted = {
        check: gpu for (gpu, *_), (_, ids) in alike.items() for check in set(ids).difference(asks_for_gpu)
    }
    checks = record.checks + [Check(check, gpu=gpu) for check, gpu in sorted(unlisted.items())]
    return ObservedRun(
        run, checks, observed, record.compiles, record.setback, record.end is not None, record.collectors
    )


def _rounded_up(size: int) -> int:
    return -(-size // _MEMORY_STEP) * _MEMORY_STEP


def place(run: Run, card: int | None) -> tuple[Target, str, Evidence]:
    """The target that a card of this run, or its CPU, speaks for; the card's model; and the evidence."""
    machine, profile = run.machine, run.profile
    if card is None:
        # A test that asked for no GPU may have used one all the same, and so have met the profile.
        return Target(None, machine.os), f"CPU ({machine.processor})", "emulated" if profile else "measured"
    gpu = machine.gpus[card]
    if profile is None:
        return Target(gpu.cc, machine.os), gpu.name, "measured"
    # The name has the size too, where a model comes in several.
    name = profile.name.removesuffix("+no-prefetch") if profile.card or profile.memory else gpu.name
    return Target(profile.cc or gpu.cc, machine.os, profile.variant), name, "emulated"


def setback_observations(run: Run, setback: Setback) -> Iterator[Observation]:
    """One for each card model and the CPU. It holds for every check."""
    stack = setback.blame == "stack"
    status: Status = "uninstallable" if stack else "untested"
    for card in (None, *run.machine.models):
        yield Observation(run, *place(run, card), status, setback.reason, setback.detail, reached=stack)


def _observations(run: Run, result: Result, asks_for_gpu: bool) -> Iterator[Observation]:
    models = run.machine.models
    cards = models if result.card is None else (result.card,)
    if result.cuda_unused or (result.card is None and not asks_for_gpu):
        yield _judged(run, None, result)
        for card in cards if asks_for_gpu or result.card is not None else ():
            reason = "it loaded torch and did no work on the card, so it counts for the CPU"
            yield Observation(
                run, *place(run, card), "untested", reason, retires_passes=bool(run.suite.files)
            )
    elif result.card is not None:
        yield _judged(run, result.card, result)
    elif not models:
        # No cell of the CPU, and no card to speak for. The CPU's column keeps the reason, and no more.
        reason = result.reason or _SKIPS["no-gpu"]
        yield Observation(
            run,
            *place(run, None),
            "untested",
            reason,
            applies=False,
            reached=False,
            selected=result.cause != "deselected",
        )
    else:
        # It got none of the cards. That tells about a card only if there is no other, and never a pass.
        for card in cards:
            seen = _judged(run, card, result)
            if seen.status == "works" or (len(cards) > 1 and seen.status != "untested"):
                seen = Observation(run, *place(run, card), "untested", result.reason or "it got no GPU")
            yield seen


def _judged(run: Run, card: int | None, result: Result) -> Observation:
    seen = Observation(run, *place(run, card), "untested", result.reason, result.detail, notes=result.notes)
    if result.outcome == "skipped":
        seen.reason = result.reason or _SKIPS.get(result.cause or "", "skipped")
        if result.cause in ("floor", "refused"):
            seen.status = "unsupported"
        seen.applies = result.cause != "inapplicable"
        seen.reached = result.cause not in ("deselected", "no-gpu")
        seen.selected = result.cause != "deselected"
        return seen
    unexpected = result.outcome != "passed" and not result.known_issue
    if unexpected and (fault := excusing_fault(result)):
        seen.reason, seen.reached = f"a fault of the machine: {fault} ({result.reason})", False
        return seen
    seen.status, seen.known_issue = _STATUS[result.outcome], result.known_issue
    seen.reason = seen.reason.removeprefix(f"{seen.status}: ")  # every output has the status beside it
    seen.out_of_memory, seen.dropped = result.out_of_memory, result.dropped
    seen.peak_memory = result.peak_memory and _rounded_up(result.peak_memory)
    if seen.evidence == "measured":  # a profile says nothing about speed
        seen.timings = result.timings
    return seen


def _interrupted(
    record: Record, answered: Mapping[tuple[Target, str], set[str]]
) -> Iterator[tuple[Observation, list[str]]]:
    run, died_in = record.run, record.died_in
    reason = "the run ended without a result for it" if record.end else "interrupted: the run was cut off"
    on_gpu = {check.id for check in record.checks if check.gpu}
    on_cpu = {check.id for check in record.checks if not check.gpu}
    wanted = [(None, on_cpu, True), *((card, on_gpu, True) for card in run.machine.models)]
    if not run.machine.gpus:
        wanted.append((None, on_gpu, False))
    for card, ids, applies in wanted:
        target, name, evidence = place(run, card)
        missing = ids.difference(answered.get((target, name), ()))
        seen = Observation(run, target, name, evidence, "untested", reason, applies=applies, reached=False)
        if applies and died_in in missing:
            missing.remove(died_in)
            yield replace(seen, reason=_DIED, retires_passes=True), [died_in]
        if missing:
            yield seen, sorted(missing)
