"""`gpumatrix report`."""

from __future__ import annotations

import argparse
from pathlib import Path

from pytest_gpumatrix._core.facts import OSES

from .._base import UserError, for_terminal
from .._base.config import Site, load_site
from .._report import END, START, Readme, print_table, site_content, without_collector, write_outputs
from .._table import load_table, narrow, record_files
from . import options

_USUAL_FOLDERS = (Path(".gpumatrix/records"), Path("reports/runs"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "records",
        nargs="*",
        type=Path,
        metavar="RECORDS",
        help="files or folders (default: .gpumatrix/records, or else reports/runs)",
    )
    add(
        "--out",
        type=Path,
        default=Path(".gpumatrix/site"),
        metavar="DIR",
        help="where the site and the tables go (default: .gpumatrix/site)",
    )
    add("--readme", type=Path, metavar="FILE", help=f"also refresh the table between {START} and {END}")
    add("--title", help="the title of the site and the tables")
    add("--stack", action="append", default=[], metavar="NAME", help="show only this stack; may be repeated")
    add(
        "--target",
        action="append",
        default=[],
        metavar="NAME",
        help="show only this card, capability or architecture, `cpu` or what was `tested`; may be repeated",
    )
    options.add_os(parser, "show only this one", many=True, among=OSES)


def run(arguments: argparse.Namespace) -> int:
    places = arguments.records or [folder for folder in _USUAL_FOLDERS if folder.is_dir()][:1]
    if not places:
        raise UserError(
            "there is no .gpumatrix/records or reports/runs here; name the record files or their folder"
        )
    files = record_files(places)
    if not files or all(file.is_file() and not file.stat().st_size for file in files):
        raise UserError(f"{', '.join(map(str, places))}: holds no run record (*.jsonl)")
    readme = arguments.readme and Readme.read(arguments.readme)
    site = _not_overridden(load_site(), arguments)
    with without_collector():
        table = narrow(load_table(files), arguments.stack, arguments.target, arguments.os)
        content = site_content(table, site)
        page = write_outputs(content, arguments.out)
        if readme:
            readme.refresh(content)
        print_table(content)
    print(f"The page: {for_terminal(str(page))}")
    return 0


def _not_overridden(site: Site, arguments: argparse.Namespace) -> Site:
    return Site(
        arguments.title or site.title,
        () if arguments.stack else site.stacks,
        () if arguments.target else site.targets,
        () if arguments.os else site.oses,
    )
