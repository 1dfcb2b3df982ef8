"""`gpumatrix toolkits`"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core.facts import parse_cuda

from .._base import RunError, UserError, for_terminal
from .._binaries.compilers import Compiler
from .._execution.toolkits import as_json, as_table, ask, find_compiler, write_record
from . import options

_INSTALLED = "installed"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cuda",
        action="append",
        metavar="V",
        help="ask NVIDIA's compiler wheel of this version, or `installed` for this machine's nvcc "
        "(the default); may be repeated",
    )
    parser.add_argument("--records", type=Path, metavar="DIR", help="write a run record into DIR")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    wanted = dict.fromkeys(map(_version, arguments.cuda or [_INSTALLED]))
    compilers: list[Compiler] = []
    status = 0
    for version in wanted:
        try:
            compilers.append(find_compiler(version))
        except RunError as error:  # the other toolkits still get their answer
            _say(f"gpumatrix: {error}")
            status = 1
    if not compilers:
        return status
    columns = [ask(c) for c in sorted(set(compilers), key=lambda c: (Version(c.toolkit), c.name))]
    for column in columns:
        for fault in dict.fromkeys(column.faults.values()):
            compiler = f"{column.compiler.name} {column.compiler.toolkit}"
            _say(f"gpumatrix: {compiler} failed, which is no refusal: {fault}")
            status = 1
    if arguments.json:
        options.print_json(as_json(columns))
    else:
        print("\n".join(as_table(columns)))
    if arguments.records:
        _say(f"Wrote {write_record(arguments.records, columns, status)}")
    return status


def _version(text: str) -> Version | None:
    """None for the installed nvcc."""
    try:
        return None if text.strip().lower() == _INSTALLED else parse_cuda(text)
    except ValueError:
        raise UserError(
            f"--cuda: {text!r} is neither a CUDA version such as 12.6 nor `{_INSTALLED}`"
        ) from None


def _say(text: str) -> None:
    print(for_terminal(text), file=sys.stderr)
