"""Writes every output of a table into one folder."""

from __future__ import annotations

import gc
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .._base import UserError, for_terminal
from .._base.config import Site
from .._table import Table, load_table, narrow
from .badges import badge_files
from .content import DEFAULT_TITLE, SIGNATURE, Content
from .data_files import csv_chunks, json_chunks
from .markdown import markdown_chunks
from .site import site_files
from .terminal import print_table


def publish(records: Sequence[Path], out: Path, site: Site | None = None) -> Path:
    """Writes all outputs for these record files and folders, prints the table, and gives the page's path."""
    with without_collector():
        content = site_content(load_table(records), site or Site())
        page = write_outputs(content, out)
        print_table(content)
    return page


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
    return Content(table, site.title or DEFAULT_TITLE)


def write_outputs(content: Content, out: Path) -> Path:
    """Each file is complete before any replaces an old one, so a full disk leaves the last table whole."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as drafts:
            written = {}
            for number, (name, chunks) in enumerate(_files(content)):
                written[out / name] = Path(drafts, str(number))
                with written[out / name].open("w", encoding="utf-8", newline="") as file:
                    file.writelines(chunks)
            for path, draft in written.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                os.replace(draft, path)
        _remove_stale(out, set(written))
    except OSError as error:
        raise UserError(f"{error.filename2 or out}: cannot be written: {error.strerror}") from None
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
    yield "support.csv", csv_chunks(content)
    yield "support.json", json_chunks(content)
    yield "support.md", markdown_chunks(content)
    for schema in sorted((Path(__file__).parent / "schemas").glob("*.json")):
        yield schema.name, [schema.read_text(encoding="utf-8")]
    yield from badge_files(content)
    yield from site_files(content)


def _remove_stale(out: Path, written: set[Path]) -> None:
    """The badges and side files of stacks that are gone. A file that we did not write stays."""
    for path in {*out.glob("badges/*.svg"), *out.glob("data/*.js")} - written:
        with suppress(OSError):
            with path.open("rb") as file:
                is_ours = SIGNATURE.encode() in file.read(200)
            if is_ours:
                path.unlink()
