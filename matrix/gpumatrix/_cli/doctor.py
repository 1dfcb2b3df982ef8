"""`gpumatrix doctor`."""

from __future__ import annotations

import argparse

from .._answers.doctor import as_json, as_markdown, as_text, diagnose, set_up
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_interpreter(parser)
    formats = parser.add_mutually_exclusive_group()
    options.add_json(formats)
    formats.add_argument("--markdown", action="store_true", help="print a scrubbed block for a bug report")


def run(arguments: argparse.Namespace) -> int:
    diagnosis = diagnose(set_up(arguments.python))
    if arguments.json:
        options.print_json(as_json(diagnosis))
    else:
        print(as_markdown(diagnosis) if arguments.markdown else as_text(diagnosis))
    return 1 if diagnosis.problems else 0
