"""Runs one model on one simulated card with any settings, and gives each run its verdict."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from pytest_gpumatrix._core.hardware import Profile, this_os
from pytest_gpumatrix._core.proof import is_refusal
from pytest_gpumatrix._emulation import Observed

from ..._base import UserError, one_line
from ..._compat import is_tight
from ..stacks import Environment
from ..try_command import error_line, judge, sentence
from .model_config import ModelConfig
from .process import RecipeProcess, Reply
from .settings import Model, Settings

Verdict = Literal["fits", "tight", "no", "unknown"]

#: Libraries keep a few tables on the card for good.
_LEFT_BEHIND = 2**20
_STATUS = re.compile(r"It exited with status 1\b")
_LACKING = re.compile(r"not (?:yet )?(?:support|compatible|implemented)|incompatible", re.IGNORECASE)


@dataclass(frozen=True)
class Run:
    settings: Settings
    verdict: Verdict
    reason: str = ""
    fix: str = ""
    ran_out: Literal["", "load", "work"] = ""  # where the memory did not suffice
    allocated: int | None = None
    peak_memory: int | None = None
    parts: dict[str, int] = field(default_factory=dict)

    @property
    def fits(self) -> bool:
        return self.verdict in ("fits", "tight")


@dataclass(frozen=True)
class _Loaded:
    key: object
    weights: int
    allocated: int
    peak_memory: int
    was_refused: bool


class Stopped(Exception):
    """A step did not end well, which settles the run."""

    def __init__(self, run: Run) -> None:
        self.run = run


class Runner:
    """Runs share a process, and a loaded model, as long as each leaves the card as it found it."""

    def __init__(
        self,
        config: ModelConfig,
        profile: Profile,
        environment: Environment,
        progress: Callable[[Settings], None] = lambda _: None,
    ) -> None:
        self.config, self.profile, self.environment, self._progress = config, profile, environment, progress
        self._process: RecipeProcess | None = None
        self._loaded: _Loaded | None = None

    def describe(self, settings: Settings) -> Model:
        """Raises UserError for a model that the libraries cannot build, and Stopped if they fail."""
        self.close()
        self._process = RecipeProcess(self.config, self.profile, self.environment)
        self._start = reply = self._process.ask("describe", settings, False)
        if unserved := reply.said.get("unserved"):
            raise UserError(f"{self.config.name}: {one_line(unserved)[:400]}")
        if reply.ended.exit_code != 0:
            reason = f"The libraries do not start: {error_line(reply.ended.output)}"
            raise Stopped(Run(settings, "unknown", sentence(reason), "--python names other versions."))
        return Model(**reply.said)

    def run(self, settings: Settings, overdraft: bool = False) -> Run:
        """With `overdraft` it goes on past the card's size, to show what is needed."""
        self._progress(settings)
        run = self._run(settings, overdraft)
        if run.verdict != "fits" or settings.batch == 1 or not self._start.said["takes_text"]:
            return run
        padded = self._run(replace(settings, padded=True), overdraft)  # it can take another attention kernel
        if padded.verdict == "tight" or padded.ran_out:
            outcome = "runs out of memory" if padded.ran_out else "leaves no room"
            return replace(run, verdict="tight", reason=f"A batch with padding {outcome}.")
        return run if padded.fits else padded

    def _run(self, settings: Settings, overdraft: bool) -> Run:
        try:
            loaded = self._load(settings, overdraft)
            reply = self._ask("work", settings, overdraft)
        except Stopped as stopped:
            if not stopped.run.ran_out:  # some doubts and refusals are told only once
                self.close()
            return stopped.run
        allocated = max(loaded.allocated, reply.said["allocated"])
        peak = max(loaded.peak_memory, reply.observed.peak_memory)
        parts = {"weights": loaded.weights, **{name: reply.said[name] for name in ("gradients", "optimizer")}}
        parts["activations"] = allocated - sum(parts.values())
        memory = self.profile.memory or 0
        # After a refusal torch frees its cache, and whether that suffices depends on the order of its blocks.
        is_close = is_tight(peak, memory) or loaded.was_refused or reply.observed.out_of_memory
        verdict: Verdict = "no" if peak > memory else "tight" if is_close else "fits"
        return Run(settings, verdict, allocated=allocated, peak_memory=peak, parts=parts)

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = self._loaded = None

    def _load(self, settings: Settings, overdraft: bool) -> _Loaded:
        loaded = self._loaded
        if (
            loaded
            and loaded.key == settings.loading
            and (overdraft or loaded.peak_memory <= (self.profile.memory or 0))
            and self._holds_only(loaded.weights, "tidy", settings)
        ):
            return loaded
        self._loaded = None
        if not self._holds_only(0, "unload", settings):
            self.describe(settings)
        reply = self._ask("load", settings, overdraft)
        weights = self._ask("tidy", settings, overdraft).said["held"]
        peaks = reply.said["allocated"], reply.observed.peak_memory
        self._loaded = _Loaded(settings.loading, weights, *peaks, bool(reply.observed.out_of_memory))
        return self._loaded

    def _holds_only(self, expected: int, request: str, settings: Settings) -> bool:
        said = self._process.ask(request, settings, False).said if self._process else {}
        return "held" in said and abs(said["held"] - expected) <= _LEFT_BEHIND

    def _ask(self, request: str, settings: Settings, overdraft: bool) -> Reply:
        assert self._process
        reply = self._process.ask(request, settings, overdraft)
        if run := _obstacle(
            request, reply, _with(reply.observed, self._start.observed), self.profile, settings
        ):
            raise Stopped(run)
        return reply


def _with(observed: Observed, at_start: Observed) -> Observed:
    """Made-up values choose sizes here only for outliers and experts, and real ones would take no less."""
    return replace(
        observed,
        doubts=(*at_start.doubts, *observed.doubts),
        dropped=(*at_start.dropped, *observed.dropped),
        made_up_sizes=False,
    )


def _obstacle(
    request: str, reply: Reply, observed: Observed, profile: Profile, settings: Settings
) -> Run | None:
    """None where the request was carried out. Only finished work must prove that it used the card."""
    if unproved := reply.said.get("unproved"):
        return Run(settings, "unknown", unproved)
    if request != "work" or reply.ended.exit_code:
        observed = replace(observed, launches=observed.launches or 1)
    outcome = judge(profile, reply.ended, observed, newer=False, os=this_os()).headline
    if outcome.clear:
        return None
    if outcome.status in ("untested", "hangs"):
        return Run(settings, "unknown", _STATUS.sub("The libraries failed", outcome.reason))
    if outcome.status == "fails" and reply.said.get("out_of_memory"):
        return Run(settings, "no", ran_out="work" if request == "work" else "load")
    reason, error = _STATUS.sub("The libraries failed", outcome.reason), error_line(reply.ended.output)
    is_refused = observed.ended_on_refusal or outcome.fix or is_refusal(error) or _LACKING.search(error)
    # Any other error may come from the recipe, which cannot suit every model.
    return Run(settings, "no" if is_refused else "unknown", reason, outcome.fix)
