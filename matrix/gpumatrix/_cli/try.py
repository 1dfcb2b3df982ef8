"""`gpumatrix try`."""

from __future__ import annotations

import argparse
import math
from contextlib import suppress

from pytest_gpumatrix._core.hardware import Profile
from pytest_gpumatrix._emulation import parse_profile

from .._base import UserError
from .._execution.try_command import Attempt, as_json, as_line, try_cards
from . import options

_EXAMPLE = "gpumatrix try --gpu T4 -- python train.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s --gpu NAME... [--simulate] [--memory SIZE] [--no-prefetch] [--timeout S] "
        "[--json] -- COMMAND"
    )
    parser.epilog = f"With --json the program's output goes to stderr. For example: {_EXAMPLE}"
    options.add_gpu(parser, many=True, type=str)
    parser.add_argument(
        "--simulate", action="store_true", help="use no GPU and run no kernel (default where there is no GPU)"
    )
    parser.add_argument("--memory", metavar="SIZE", help="every card's memory, such as 6GB")
    parser.add_argument("--no-prefetch", action="store_true", help="cards cannot prefetch managed memory")
    parser.add_argument(
        "--timeout", type=_seconds, metavar="S", help="seconds after which a run hangs (default: no limit)"
    )
    options.add_json(parser)
    parser.add_argument("before_dashes", nargs="*", help=argparse.SUPPRESS)
    parser.set_defaults(program=[])


def run(arguments: argparse.Namespace) -> int:
    if arguments.before_dashes or not arguments.program:
        raise UserError(f"give each card its own --gpu, and the command after --, as in: {_EXAMPLE}")
    profiles = _profiles(arguments)
    attempts: list[Attempt] = []
    try:
        for attempt in try_cards(
            profiles, arguments.program, arguments.timeout, arguments.json, arguments.simulate
        ):
            attempts.append(attempt)  # so that Ctrl-C keeps the verdicts so far
    finally:
        if attempts and arguments.json:
            options.print_json({"cards": list(map(as_json, attempts))})
        elif attempts:
            print("\n".join(map(as_line, attempts)))
    return int(not all(attempt.verdict.headline.clear for attempt in attempts))


def _profiles(arguments: argparse.Namespace) -> list[Profile]:
    if not arguments.gpu:
        raise UserError(f"name a card with --gpu, as in: {_EXAMPLE}")
    try:
        profiles = [
            parse_profile(name, arguments.memory, not arguments.no_prefetch) for name in arguments.gpu
        ]
    except ValueError as error:
        raise UserError(str(error)) from None
    return list(dict.fromkeys(profiles))


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise UserError(f"--timeout: {text!r} is not a positive number of seconds")
