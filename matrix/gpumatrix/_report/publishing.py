"""Writes every output of a table into one folder."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from .._base import UserError, for_terminal
from .._base.config import Site
from .._table import (
    UNNAMED_SUITE,
    Table,
    choose_project,
    load_observed,
    narrow,
    project_table,
)
from .badges import badge_files
from .content import DEFAULT_TITLE, Content
from .data_files import csv_chunks, json_chunks
from .markdown import markdown_chunks
from .out_folder import write_files
from .site import site_files
from .terminal import print_table


def publish(records: Sequence[Path], out: Path, site: Site | None = None) -> Path:
    """Writes all outputs for these record files and folders, prints the table, and gives the page's path."""
    site = site or Site()
    with without_collector():
        content = site_content(site_table(records, site), site)
        page = write_outputs(content, out)
        print_table(content, after_a_run=True)
    return page


def site_table(
    records: Sequence[Path], site: Site, release: str = "", stacks: Sequence[str] = (), no_other: bool = False
) -> Table:
    """The table of the only project that ran these stacks, or else of the site's. Names those left out."""
    observed = load_observed(records)
    runs = [run.run for run in observed if run.is_of_a_stack]
    names = {run.suite.name for run in [run for run in runs if run.stack.name in stacks] or runs}
    is_of_one = len(names) == 1 and UNNAMED_SUITE not in names and not no_other
    project = choose_project(observed, min(names) if is_of_one else site.project, site.likely_projects)
    if project.others:
        counts = ", ".join(f"{count} of {name}" for name, count in sorted(project.others.items()))
        print(for_terminal(f"Records of other projects were left out: {counts}. --project shows them."))
    return project_table(project, release, site.cards)


def site_content(table: Table, site: Site) -> Content:
    """A config may name what has not been run yet, which is no error."""
    stacks = [label for label in site.stacks if label in table.labels]
    for label in site.stacks:
        if label not in stacks:
            print(for_terminal(f"[site] names the stack {label!r}, which has no record yet."))
    table = narrow(table, stacks, (), ())
    try:
        table = narrow(table, (), site.targets, site.oses)
    except UserError as error:
        print(for_terminal(f"[site]: {error}, so every target is shown."))
    configured = (label for label in table.labels if any(map(partial(fnmatchcase, label), site.configured)))
    content = Content(table, configured=frozenset(configured))
    content.title = site.title or (f"{content.subject}: GPU support" if content.subject else DEFAULT_TITLE)
    return content


def write_outputs(content: Content, out: Path) -> Path:
    write_files(_files(content), out)
    return out / "index.html"


@contextmanager
def without_collector() -> Iterator[None]:
    """A table is millions of objects without cycles, which the collector would walk again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _files(content: Content) -> Iterator[tuple[str, Iterable[str]]]:
    yield "support.md", markdown_chunks(content)
    yield from site_files(content)
    if not content.has_data_files:
        return
    yield "support.csv", csv_chunks(content)
    yield "support.json", json_chunks(content)
    for schema in sorted((Path(__file__).parent / "schemas").glob("*.json")):
        yield schema.name, [schema.read_text(encoding="utf-8")]
    yield from badge_files(content)
