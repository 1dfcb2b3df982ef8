"""`gpumatrix advise`."""

from __future__ import annotations

import argparse
import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pytest_gpumatrix._core import unknown
from pytest_gpumatrix._core.facts import resolve_gpu
from pytest_gpumatrix._core.hardware import probe, this_os

from .._answers.advise import Advice, advise, as_json, as_text
from .._base import UserError, for_terminal
from .._compat import Needs, needs_of, parse_driver, parse_feature

_OSES = ("linux", "windows", "wsl")
_OS_SPELLINGS = {"win": "windows", "wsl2": "wsl"}
_NOT_RUN = (
    "No run record backs this, and inspection never shows that a stack works. gpumatrix check tries it, "
    "and --records adds other people's runs."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gpu",
        action="append",
        default=[],
        metavar="NAME",
        help="a card's name, 6.1, sm_61 or pascal; once for each card (default: this machine's)",
    )
    parser.add_argument("--os", help=f"{', '.join(_OSES)} (default: this one)")
    parser.add_argument("--driver", metavar="V", help="the NVIDIA driver's version, such as 550.54.14")
    parser.add_argument(
        "--feature", action="append", default=[], metavar="F", help="a wanted feature, such as qlora-training"
    )
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="an interpreter or environment, to get the smallest change to it; or a version such as 3.10",
    )
    parser.add_argument(
        "--records",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="run records, a file or a folder, to add what was measured or emulated",
    )
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")


def run(arguments: argparse.Namespace) -> int:
    try:
        needs = _needs(arguments)
    except ValueError as error:
        raise UserError(str(error)) from None
    advice = _with_runs(advise(needs), _run_reader(arguments.records))
    if arguments.json:
        print(json.dumps(as_json(advice), indent=2))
    else:
        print(for_terminal("\n".join(as_text(advice))))
    return 0 if all(part.packages for part in advice.split or [advice]) else 1


def _needs(arguments: argparse.Namespace) -> Needs:
    features = [parse_feature(word) for words in arguments.feature for word in words.split(",")]
    driver = parse_driver(arguments.driver) if arguments.driver is not None else None
    system = _os(arguments.os) if arguments.os is not None else None
    if arguments.gpu:
        cards = tuple(dict.fromkeys(map(resolve_gpu, arguments.gpu)))
        needs = Needs(cards, system or (this_os() if this_os() in _OSES else "linux"))
    else:
        machine = probe()
        if not machine.gpus:
            raise UserError(
                f'this machine has {machine.hardware}. Name a card, as in --gpu "GTX 1080 Ti"; '
                "if it does have one, run gpumatrix doctor"
            )
        needs = needs_of(machine)
        if system and system != needs.os:
            needs = Needs(needs.cards, system)  # the driver and glibc belong to this OS
    needs = replace(needs, features=tuple(dict.fromkeys(features)), driver=driver or needs.driver)
    return needs if arguments.python is None else _with_python(needs, arguments.python)


def _os(text: str) -> str:
    word = text.strip().lower()
    if word in ("macos", "mac", "darwin"):
        raise ValueError(f"macOS has no CUDA; choose from {', '.join(_OSES)}")
    if (word := _OS_SPELLINGS.get(word, word)) not in _OSES:
        raise ValueError(unknown("OS", text, _OSES))
    return word


def _with_python(needs: Needs, python: str) -> Needs:
    if re.fullmatch(r"[23]\.\d{1,2}(\.\d{1,2})?", python) and not os.path.exists(python):
        return replace(needs, python=python)
    from .._compat import Environment  # its scanner and metadata reader are slow to import

    environment = Environment.read(python, needs.os, needs.processor, needs.driver)
    return replace(needs, python=environment.interpreter.version, environment=environment)


def _run_reader(records: list[Path]) -> Callable[[Advice], list[str]]:
    if not records:
        return lambda advice: []
    from .._answers.advise import run_evidence
    from .._table import load_table  # it loads pandas

    table = load_table(records)
    return lambda advice: list(run_evidence(advice, table))


def _with_runs(advice: Advice, read_runs: Callable[[Advice], list[str]]) -> Advice:
    if advice.split:
        return replace(advice, split=tuple(_with_runs(part, read_runs) for part in advice.split))
    if not advice.packages:
        return advice
    return replace(advice, evidence=(*advice.evidence, *(read_runs(advice) or [_NOT_RUN])))
