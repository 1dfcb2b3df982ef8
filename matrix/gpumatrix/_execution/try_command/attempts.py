"""Runs a program once as each card, on a machine that is able to."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from pytest_gpumatrix._core.hardware import Machine, Profile, View, this_os
from pytest_gpumatrix._emulation import (
    EmulationError,
    Observed,
    Watch,
    is_newer,
    prove_preloads,
    under_profile,
)
from pytest_gpumatrix._simulation import simulating

from ..._base import RunError, UserError, one_line
from .program import Ended, Program
from .readiness import prepared
from .streams import Replay, input_can_run_out
from .verdict import Verdict, judge


@dataclass(frozen=True)
class Attempt:
    profile: Profile
    machine: Machine | None  # the real one, with the cards that the program saw; None for a simulation
    ended: Ended
    observed: Observed
    verdict: Verdict


def try_cards(
    profiles: Sequence[Profile],
    command: Sequence[str],
    seconds: float | None,
    only_to_stderr: bool,
    simulate: bool = False,
) -> Iterator[Attempt]:
    """Whatever keeps it from starting is a UserError before the first run."""
    profiles, machine = prepared(profiles, command[0], simulate)
    with ExitStack() as stack:
        stack.enter_context(_signals_as_ctrl_c())
        replay = None
        if len(profiles) > 1 and input_can_run_out():
            replay = Replay(stack.enter_context(tempfile.TemporaryFile()))
        program = Program(command, seconds, only_to_stderr, replay)
        for profile in profiles:
            yield _attempt(program, profile, machine)


def _without_older_cards(profile: Profile, machine: Machine) -> tuple[Machine, dict[str, str]]:
    """On a box with mixed cards, one that cannot run the profile's code must not do its work."""
    able = [device for device, card in enumerate(machine.gpus) if not profile.cc or card.cc >= profile.cc]
    if len(able) in (0, len(machine.gpus)):
        return machine, {}
    visible = {"CUDA_VISIBLE_DEVICES": ",".join(map(View.current().name, able))}
    return replace(machine, gpus=tuple(machine.gpus[device] for device in able)), visible


def _attempt(program: Program, profile: Profile, machine: Machine | None) -> Attempt:
    machine, visible = _without_older_cards(profile, machine) if machine else (None, {})
    set_up, doing = (simulating, "simulating") if profile.simulated else (under_profile, "running as")
    try:
        with Watch.start() as watch:
            environment = set_up(profile, {**os.environ, **visible}, watch)
            prove_preloads(environment)
            print(f"gpumatrix: {doing} {profile.name}", file=sys.stderr, flush=True)
            ended = program.run(environment, watch.read)
            observed = watch.read()
    except EmulationError as error:
        raise UserError(one_line(str(error))) from None
    except BrokenPipeError:  # as behind `head`, which needs no message
        raise
    except OSError as error:
        raise RunError(f"cannot pass the program's input or output on: {error.strerror}") from None
    newer = machine is not None and is_newer(profile, machine)
    verdict = judge(profile, ended, observed, newer=newer, os=this_os())
    return Attempt(profile, machine, ended, observed, verdict)


@contextmanager
def _signals_as_ctrl_c() -> Iterator[None]:
    """The program has a session of its own, so nothing but us would end it. `nohup` stays in force."""
    heeded = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    before = {number: signal.getsignal(number) for number in heeded}
    for number, handler in before.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
