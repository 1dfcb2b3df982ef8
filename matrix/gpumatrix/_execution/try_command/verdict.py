"""One card's verdict, from how the program ended and from what the preloaded library saw."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from pytest_gpumatrix._core.hardware import Profile
from pytest_gpumatrix._emulation import Observed

from ..._answers.explain import Finding, explain_text
from ..._base import machine_fault
from . import causes
from .causes import Cause, sentence
from .program import Ended

Status = Literal["works", "fails", "crashes", "hangs", "unsupported", "untested"]

_CRASHES = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGTRAP", "SIGSYS")
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT")
_LAST_LINES = 20


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str = ""
    fix: str = ""
    clear: bool = False


@dataclass(frozen=True)
class Verdict:
    headline: Outcome
    emulated: Outcome  # the run itself. It differs where a library's build has no code for the card

    @property
    def evidence(self) -> str | None:
        return {"untested": None, "unsupported": "inspected"}.get(self.headline.status, "emulated")


def judge(profile: Profile, ended: Ended, observed: Observed, *, newer: bool, os: str) -> Verdict:
    """`newer` tells that the real GPU cannot run the card's code."""
    lacks = [causes.dropped(profile, observed)] if observed.dropped else []
    if newer and observed.missing_code:  # the real GPU's code ran in its place, so it did not end the run
        lacks.append(causes.missing_code(profile, observed))
        observed = replace(observed, missing_code=())

    if observed.doubts:
        run = Outcome("untested", " ".join(map(sentence, dict.fromkeys(observed.doubts))))
    elif ended.exit_code == 0:
        run = _success(profile, ended, observed, newer)
    else:
        run = _failure(profile, ended, observed, newer, os)
    if not lacks:
        return Verdict(run, run)
    if run.clear and newer:
        run = Outcome("untested", "No other obstacle was found.")
    return Verdict(_outcome("unsupported", "", lacks), run)


def _success(profile: Profile, ended: Ended, observed: Observed, newer: bool) -> Outcome:
    if observed.missing_code:
        # A launch that nobody checks fails in silence, and leaves wrong numbers.
        unchecked = "The program exited with status 0, but may not have noticed that a kernel did not run."
        return _outcome("untested", unchecked, [causes.missing_code(profile, observed)])
    survived = " ".join(cause.text for cause in _obstacles(profile, observed))
    if not observed.launches:
        return Outcome("untested", f"The program launched nothing on the GPU. {survived}".strip())
    if survived and (observed.stopped or observed.failed_launches):
        # As behind `| tee`, or where an error is printed and no more.
        unchecked = "a kernel did not run" if observed.failed_launches else "its work on the GPU ended there"
        opening = f"The program exited with status 0, but the card refused something and {unchecked}."
        return _outcome("untested", opening, _obstacles(profile, observed))
    if ended.left_working:
        return Outcome(
            "untested",
            "The program ended while a process of its own was still using the GPU.",
            "Have it wait for what it starts in the background.",
        )
    went_on = f"The program went on after a refusal. {survived}" if survived else ""
    if newer:
        unproved = "No obstacle found. The card is newer than the real GPU, so its own code did not run."
        return Outcome("untested", f"{unproved} {went_on}".strip(), clear=True)
    return Outcome("works", went_on, clear=True)


def _failure(profile: Profile, ended: Ended, observed: Observed, newer: bool, os: str) -> Outcome:
    status, ending = _ending(ended)
    obstacles = _obstacles(profile, observed)
    if status in ("untested", "hangs"):
        return _outcome(status, ending, obstacles)

    finding = _finding(profile, ended.output, os)
    error = causes.error_line(ended.output)
    about_memory = finding.kind == "out-of-memory" if finding else "out of memory" in error.lower()
    if not (about_memory and observed.out_of_memory and profile.memory):
        last_lines = "\n".join(ended.output.splitlines()[-_LAST_LINES:])
        if fault := machine_fault(error, last_lines):
            return Outcome("untested", f"This machine is at fault: {fault}. {ending}")
        if about_memory or (observed.out_of_memory and not profile.memory):
            return Outcome(
                "untested",
                f"Memory ran out, but not by the limit of {profile.name}. {ending}",
                "Name a card or a --memory size, and use a real GPU with that much free.",
            )
    if finding and not about_memory and not observed.missing_code:
        obstacles.insert(0, Cause(finding.cause, finding.fix))

    if observed.rebound and not obstacles:
        return Outcome("untested", f"{ending} {causes.rebound(observed).text}")
    if newer and not obstacles:
        unproved = "The card's own code did not run, and none of its limits is known to be the cause."
        return Outcome("untested", f"{ending} {unproved}")
    if status == "fails" and not (obstacles or observed.launches or observed.peak_memory):
        return Outcome("untested", f"The program launched nothing on the GPU. {ending}")
    return _outcome(status, ending, obstacles)


def _ending(ended: Ended) -> tuple[Status, str]:
    if ended.exit_code is None:
        return "hangs", "It passed its time limit."
    fatal = causes.fatal_signal(ended.exit_code)
    name = fatal.name if fatal else f"signal {-ended.exit_code}"
    if name in _FROM_OUTSIDE:
        return "untested", f"It was ended from outside by {name}, as by a scheduler or for lack of RAM."
    last_words = f": {line}" if (line := causes.error_line(ended.output)) else ""
    if name in _CRASHES or ended.exit_code < 0:
        return "crashes", sentence(f"It died of {name}{last_words}")
    return "fails", sentence(f"It exited with status {ended.exit_code}{last_words}")


def _obstacles(profile: Profile, observed: Observed) -> list[Cause]:
    return [
        *([causes.missing_code(profile, observed)] if observed.missing_code else []),
        *causes.refusals(observed),
        *([causes.out_of_memory(observed)] if observed.out_of_memory else []),
    ]


def _finding(profile: Profile, output: str, os: str) -> Finding | None:
    findings = explain_text(output, cc=profile.cc, card=profile.card or "", os=os)
    return next((finding for finding in findings if finding.confidence != "possible"), None)


def _outcome(status: Status, opening: str, found: list[Cause]) -> Outcome:
    reason = " ".join([opening, *(cause.text for cause in found)]).strip()
    return Outcome(status, reason, next((cause.fix for cause in found if cause.fix), ""))
