"""`gpumatrix advise`."""

from __future__ import annotations

import argparse
from pathlib import Path

from .._answers.advise import advise, as_json, as_text, stated_needs, with_runs
from .._base import for_terminal
from .._compat import parse_feature
from .._table import load_table
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_gpu(parser, "default: this machine's", many=True)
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
    needs = stated_needs(arguments.gpu, arguments.os, arguments.driver, features, arguments.python)
    advice = with_runs(advise(needs), load_table(arguments.records) if arguments.records else None)
    if arguments.json:
        options.print_json(as_json(advice))
    else:
        print(for_terminal("\n".join(as_text(advice))))
    return 0 if all(part.packages for part in advice.split or [advice]) else 1
