"""Each card's answer: the run that was asked for, what it needs, and the change that would fit."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial

from pytest_gpumatrix._core import kill_all_supervised
from pytest_gpumatrix._core.hardware import Profile

from ..._base import UserError
from ..stacks import Environment
from ..try_command import sentence
from .model_config import ModelConfig
from .runs import Run, Runner, Stopped
from .search import largest, most_of, smallest_change
from .settings import Model, Settings, usual_dtype
from .stack import NoStack, checked_environment, own_environment, packages_of

_MOST_AT_ONCE = 4  # each takes a core, and up to 3 GB of RAM


@dataclass(frozen=True)
class Question:
    config: ModelConfig
    settings: Settings
    maximize: str | None = None  # `batch` or `seq`
    python: str | None = None


@dataclass(frozen=True)
class Answer:
    profile: Profile
    run: Run
    packages: dict[str, str] = field(default_factory=dict)
    model: Model | None = None
    change: Run | None = None  # the nearest run that fits, where memory ran out or the largest size is tight
    maximized: str | None = None
    is_at_limit: bool = False  # the largest size is the model's or our own limit, and not the card's


def answers_for(
    question: Question, profiles: Sequence[Profile], progress: Callable[[Profile, Settings], None]
) -> Iterator[Answer]:
    """In the order of the cards, which run side by side."""
    environments = list(_environments(question, profiles))
    with ThreadPoolExecutor(min(_MOST_AT_ONCE, len(os.sched_getaffinity(0)))) as pool:
        try:
            yield from pool.map(partial(_answer_for, question, progress), profiles, environments)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            kill_all_supervised()


def _answer_for(
    question: Question,
    progress: Callable[[Profile, Settings], None],
    profile: Profile,
    environment: Environment | NoStack,
) -> Answer:
    assert profile.cc
    if isinstance(environment, NoStack):
        return Answer(profile, Run(question.settings, "no", sentence(f"There is no stack: {environment}")))
    packages = packages_of(environment)
    needed = ("transformers", "accelerate", *question.settings.libraries)
    if lacking := " and ".join(name for name in needed if name not in packages):
        if question.python:
            raise UserError(
                f"{question.python} lacks {lacking}; install what it lacks, or leave --python out"
            )
        reason = f"No release of {lacking} serves the card."
        fix = "Use weights that are not quantized, and one of torch's own optimizers."
        return Answer(profile, Run(question.settings, "no", reason, fix), packages)
    with closing(
        Runner(question.config, profile, environment, lambda each: progress(profile, each))
    ) as runner:
        try:
            model = runner.describe(question.settings)
        except Stopped as stopped:
            return Answer(profile, stopped.run, packages)
        if question.maximize == "seq" and not model.takes_text:
            raise UserError(f"--max seq: {question.config.name} takes no text")
        settings, run = question.settings.completed(model, profile.cc), cache(runner.run)
        name, most = question.maximize, most_of(question.maximize or "", settings, model)
        found = largest(name, settings, most, run) if name else run(settings)
        answer = Answer(profile, found, packages, model, maximized=name)
        if name and found.fits:
            size = getattr(found.settings, name)
            roomy = largest(name, settings, size, run, tight=False)
            change = roomy if (found.verdict, roomy.verdict) == ("tight", "fits") else None
            return replace(answer, change=change, is_at_limit=size == most)
        if not found.ran_out:
            return answer
        need = runner.run(found.settings, overdraft=True)
        if need.verdict == "no" and need.reason:  # more memory would not help
            return replace(answer, run=need)
        found = replace(found, allocated=need.allocated, peak_memory=need.peak_memory, parts=need.parts)
        return replace(answer, run=found, change=smallest_change(found, usual_dtype(profile.cc), run))


def _environments(question: Question, profiles: Sequence[Profile]) -> Iterator[Environment | NoStack]:
    own = own_environment(question.python) if question.python else None
    for profile in profiles:
        try:
            yield own or checked_environment(profile)
        except NoStack as lack:
            yield lack
