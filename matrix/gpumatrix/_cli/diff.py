"""`gpumatrix diff`."""

from __future__ import annotations

import argparse
import io
import sys
from pathlib import Path

from .._base import UserError
from .._base.config import load_site
from .._report.diff import as_data, as_markdown, as_text
from .._table import ProjectRuns, Table, choose_project, load_observed, narrow, newest_results
from .._table.diff import Comparison, compare, compare_since, pair_stacks, pair_within
from . import options
from .times import past_moment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 1 for a regression or lost coverage, or if nothing can be compared."
    add = parser.add_argument
    add("old", type=Path, metavar="OLD", help="a record, or a folder of them")
    add("new", type=Path, metavar="NEW", nargs="?", help="the same; may be left out with --stacks or --since")
    add("--stacks", nargs=2, metavar=("BASE", "CANDIDATE"), help="compare these two stacks")
    add("--since", metavar="WHEN", help="compare the runs since then with what stood then: 1d, 36h or a date")
    add(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="compare only this card, capability, architecture or `cpu`; may be repeated",
    )
    add("--project", default="", metavar="NAME", help="choose among several projects' records")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--markdown", action="store_true", help="print Markdown, for a pull request")
    options.add_json(form)


def run(arguments: argparse.Namespace) -> int:
    comparison = _compare(arguments)
    if arguments.target and not comparison.tallies:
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


def _compare(arguments: argparse.Namespace) -> Comparison:
    def narrowed(table: Table) -> Table:
        return narrow(table, [], arguments.target, []) if table.labels else table

    if arguments.since is not None:
        if arguments.new or arguments.stacks:
            raise UserError("--since compares one set of records with its own past; give no NEW or --stacks")
        since = past_moment(arguments.since, "--since")
        return compare_since(_load(arguments.old, arguments.project), since, narrowed)
    old = _load(arguments.old, arguments.project)
    if arguments.new is None:
        _require_two_stacks(arguments.stacks, old, arguments.old)
        return compare([pair_within(old, str(arguments.old), arguments.stacks, narrowed)])
    tables = narrowed(newest_results(old)), narrowed(newest_results(_load(arguments.new, arguments.project)))
    return compare(pair_stacks(*tables, [str(arguments.old), str(arguments.new)], arguments.stacks))


def _load(place: Path, project: str) -> ProjectRuns:
    runs = [run for run in load_observed([place]) if run.is_of_a_stack]
    if not runs:
        raise UserError(f"{place}: holds no run record of a stack (*.jsonl)")
    site = load_site()
    try:
        return choose_project(runs, project, [site.project, *site.likely_projects])
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def _require_two_stacks(named: list[str] | None, project: ProjectRuns, place: Path) -> None:
    if not named:
        labels = ", ".join(sorted({run.run.stack.name for run in project.runs}))
        raise UserError(
            f"give a second set of records, or --stacks BASE CANDIDATE; {place} has {labels}. "
            "--since WHEN compares a set with its own past"
        )
    if named[0] == named[1]:
        raise UserError(
            f"--stacks names {named[0]!r} twice; to compare two runs of it, give their records as OLD NEW"
        )
