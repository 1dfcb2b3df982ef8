"""`gpumatrix try`."""

from __future__ import annotations

import argparse
import json
import math

from pytest_gpumatrix._core.hardware import Profile
from pytest_gpumatrix._emulation import parse_profile

from .._base import UserError
from .._execution.trying import Attempt, as_json, as_line, try_cards

_EXAMPLE = "gpumatrix try --gpu T4 -- python train.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --gpu NAME... [--memory SIZE] [--no-prefetch] [--timeout S] [--json] -- COMMAND"
    parser.epilog = f"For example: {_EXAMPLE}"
    parser.add_argument(
        "--gpu",
        action="append",
        default=[],
        metavar="NAME",
        help="a card's name, 6.1, sm_61 or pascal; may be repeated",
    )
    parser.add_argument("--memory", metavar="SIZE", help="every card's memory, such as 6GB")
    parser.add_argument("--no-prefetch", action="store_true", help="cards cannot prefetch managed memory")
    parser.add_argument("--timeout", metavar="S", help="seconds after which a run hangs (default: no limit)")
    parser.add_argument("--json", action="store_true", help="print JSON; the program's output goes to stderr")
    parser.add_argument("before_dashes", nargs="*", help=argparse.SUPPRESS)
    parser.set_defaults(program=[])


def run(arguments: argparse.Namespace) -> int:
    if arguments.before_dashes or not arguments.program:
        raise UserError(f"give each card its own --gpu, and the command after --, as in: {_EXAMPLE}")
    profiles, seconds = _profiles(arguments), _seconds(arguments.timeout)
    attempts: list[Attempt] = []
    try:
        for attempt in try_cards(profiles, arguments.program, seconds, only_to_stderr=arguments.json):
            attempts.append(attempt)  # so that Ctrl-C keeps the verdicts so far
    finally:
        if attempts and arguments.json:
            print(json.dumps({"cards": list(map(as_json, attempts))}, indent=2))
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


def _seconds(text: str | None) -> float | None:
    try:
        if text is None or 0 < float(text) < math.inf:
            return None if text is None else float(text)
    except ValueError:
        pass
    raise UserError(f"--timeout: {text!r} is not a positive number of seconds")
