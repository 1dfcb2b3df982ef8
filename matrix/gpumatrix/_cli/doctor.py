"""`gpumatrix doctor`."""

from __future__ import annotations

import argparse
import json
import sys

from .._answers.doctor import as_json, as_markdown, as_text, diagnose, set_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python",
        metavar="PATH",
        default=sys.executable,
        help="an interpreter, an environment or an application's folder (default: gpumatrix's own)",
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON and nothing else")
    formats.add_argument("--markdown", action="store_true", help="print a scrubbed block for a bug report")


def run(arguments: argparse.Namespace) -> int:
    diagnosis = diagnose(set_up(arguments.python))
    if arguments.json:
        print(json.dumps(as_json(diagnosis), indent=2))
    else:
        print(as_markdown(diagnosis) if arguments.markdown else as_text(diagnosis))
    return 1 if diagnosis.problems else 0
