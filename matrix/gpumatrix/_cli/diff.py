"""`gpumatrix diff`."""

from __future__ import annotations

import argparse
import io
import sys
from pathlib import Path

from .._base import UserError
from .._report.diff import as_data, as_markdown, as_text
from .._table import Table, load_table, narrow
from .._table.diff import compare, pair_stacks
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 for a regression or lost coverage, or if nothing can be compared."
    add = parser.add_argument
    add("old", type=Path, metavar="OLD", help="a record, or a folder of them")
    add("new", type=Path, metavar="NEW", nargs="?", help="the same; may be left out with --stacks")
    add("--stacks", nargs=2, metavar=("BASE", "CANDIDATE"), help="compare these two stacks")
    add(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="compare only this card, capability, architecture or `cpu`; may be repeated",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")
    options.add_json(form)


def run(arguments: argparse.Namespace) -> int:
    old = _load(arguments.old, arguments.target)
    if arguments.new is None:
        _require_two_stacks(arguments.stacks, old, arguments.old)
    new = _load(arguments.new, arguments.target) if arguments.new else old
    places = [str(arguments.old), str(arguments.new or arguments.old)]
    comparison = compare(pair_stacks(old, new, places, arguments.stacks))
    if not comparison.tallies:
        raise UserError(f"--target: neither side was run on {' or '.join(arguments.target)}")
    if arguments.json:
        options.print_json(as_data(comparison))
    elif arguments.markdown:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a redirection on Windows would use its code page
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        print(as_markdown(comparison))
    else:
        print(as_text(comparison))
    return 0 if comparison.passes else 1


def _load(place: Path, targets: list[str]) -> Table:
    table = load_table([place])
    if not table.labels:
        raise UserError(f"{place}: holds no run record of a stack (*.jsonl)")
    return narrow(table, [], targets, [])


def _require_two_stacks(named: list[str] | None, table: Table, place: Path) -> None:
    if not named:
        raise UserError(
            f"give a second set of records, or --stacks BASE CANDIDATE; {place} has {', '.join(table.labels)}"
        )
    if named[0] == named[1]:
        raise UserError(
            f"--stacks names {named[0]!r} twice; to compare two runs of it, give their records as OLD NEW"
        )
