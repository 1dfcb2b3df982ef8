"""`gpumatrix advise`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from pytest_gpumatrix._core.facts import GpuModel

from .._answers.advise import Advice, advise, as_json, as_text, each_in_brief, stated_needs, with_runs
from .._base import UserError, for_terminal
from .._compat import parse_feature
from .._table import load_table
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_gpu(parser, "default: this machine's", many=True)
    parser.add_argument(
        "--each", action="store_true", help="the cards are alternatives, not one machine's: answer for each"
    )
    options.add_os(parser, "default: this one")
    options.add_driver(parser)
    parser.add_argument(
        "--feature", action="append", default=[], metavar="F", help="a wanted feature, such as qlora-training"
    )
    options.add_python(
        parser, "an interpreter or environment, to get the smallest change to it; or a version such as 3.10"
    )
    parser.add_argument(
        "--records",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="run records, a file or a folder, to add what was measured or emulated",
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    parse = options.parsed_by(parse_feature, "--feature")
    features = [parse(word) for words in arguments.feature for word in words.split(",")]
    table = load_table(arguments.records) if arguments.records else None

    def answer(cards: Sequence[GpuModel]) -> Advice:
        needs = stated_needs(cards, arguments.os, arguments.driver, features, arguments.python)
        return with_runs(advise(needs), table)

    cards = list(dict.fromkeys(arguments.gpu))
    if arguments.each and not cards:
        raise UserError("--each needs the cards to compare, each with --gpu NAME")
    each = [answer([card]) for card in cards] if arguments.each or len(cards) > 1 else []
    together = None if arguments.each else answer(cards)
    if arguments.json:
        options.print_json({**(as_json(together) if together else {}), "each": list(map(as_json, each))})
    elif together:
        print(for_terminal("\n".join([*(each_in_brief(each) if each else ()), *as_text(together)])))
    else:
        print(for_terminal("\n\n\n".join("\n".join(as_text(advice)) for advice in each)))
    return 0 if all(part.packages for part in (together.split or [together] if together else each)) else 1
