"""Runs planned stacks on this machine, one after the other, and builds the table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.facts import parse_version
from pytest_gpumatrix._core.hardware import Profile
from pytest_gpumatrix._core.records import Stack, new_run

from ..._base import UserError
from ..._base.config import Config
from ..stacks import Plan, Progress, StackError, machine_error, prepare, requested_stack
from .console import Task, say
from .job import Job, Settings, label, make_job
from .local import Outcome, execute, record_setback
from .readiness import scan, verify
from .selection import Planned, builds_of
from .suites import describe_suite


def run_matrix(
    stacks: Sequence[Planned], profiles: Sequence[Profile | None], settings: Settings
) -> Iterator[tuple[str, Outcome]]:
    """Each job's label and outcome. The next stack is prepared while the current one tests."""
    builds = builds_of(stacks, profiles)
    starts = (Task(stack.label, partial(get_ready, stack, settings)) for stack, _ in builds)
    upcoming = next(starts, None)
    for stack, its_profiles in builds:
        assert upcoming
        ready = upcoming.result()
        upcoming = next(starts, None)
        if isinstance(ready, StackError):
            show_detail(ready)
        for profile in its_profiles:
            name = label(stack.spec.name, profile)
            if isinstance(ready, StackError):
                outcome = record_failure(stack, ready, profile, settings)
            else:
                versions = ", ".join(
                    f"{key} {package.version}" for key, package in ready.stack.packages.items()
                )
                say(f"\n{name}: Python {ready.stack.python}{', ' if versions else ''}{versions}")
                outcome = execute(replace(ready, profile=profile), stack.machine, partial(_say_step, name))
            say(f"{name}: {outcome.summary}")
            yield name, outcome


def show_detail(error: StackError) -> None:
    for line in error.setback.detail.splitlines()[-30:]:
        say(f"  {line}")


def record_failure(stack: Planned, error: StackError, profile: Profile | None, settings: Settings) -> Outcome:
    asked = requested_stack(stack.spec, stack.plan if isinstance(stack.plan, Plan) else None)
    note = " ".join(filter(None, [settings.note, stack.spec.note]))
    suite = describe_suite(settings.config)
    run = new_run(stack.machine, error.stack or asked, suite, profile, note=note)
    run = replace(run, box=settings.box, project_version=_project_version(run.stack, settings.config))
    return record_setback(error.setback, run, settings.records)


def _project_version(stack: Stack, config: Config) -> str:
    """A stack that was never installed may have asked for a release of the project."""
    asked = stack.packages.get(canonicalize_name(config.owner.package))
    version = asked.version if asked and parse_version(asked.version) else config.owner.declared_version
    return version if config.tests else ""


def get_ready(
    stack: Planned, settings: Settings, progress: Progress, *, runs_here: bool = True
) -> Job | StackError:
    if isinstance(stack.plan, StackError):
        return stack.plan
    job = None
    try:
        job = make_job(stack.plan, prepare(stack.plan, settings.workspace, progress), settings)
        job = replace(job, profile=stack.simulated)
        if runs_here:
            verify(job, stack.machine, progress)
        with suppress(OSError):
            scan(job, stack.machine)  # fills the cache
        return job
    except (OSError, UserError) as error:
        return machine_error(error) if isinstance(error, OSError) else StackError("machine", str(error))
    except StackError as error:
        error.stack = job.stack if job else None
        return error


def _say_step(name: str, step: str) -> None:
    say(f"{name}: {step}")
