"""`gpumatrix toolkits`"""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core import CAPABILITIES, Capability
from pytest_gpumatrix._core.hardware import find_nvcc, nvcc_version, probe
from pytest_gpumatrix._core.records import Compile, RecordWriter, Stack, Suite, new_run, source_hash

from .._base import RunError, UserError, for_terminal
from .._binaries import compilers
from .._binaries.compilers import Compiler, CompilerFault, compiler_from_wheel
from . import options

_INSTALLED = "installed"


@dataclass
class _Answers:
    compiler: Compiler
    attempts: dict[Capability, Compile] = field(default_factory=dict)
    faults: dict[Capability, str] = field(default_factory=dict)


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
            compilers.append(compiler_from_wheel(version) if version else _installed_nvcc())
        except RunError as error:  # the other toolkits still get their answer
            _say(f"gpumatrix: {error}")
            status = 1
    if not compilers:
        return status
    columns = [_ask(c) for c in sorted(set(compilers), key=lambda c: (Version(c.toolkit), c.name))]
    for column in columns:
        for fault in dict.fromkeys(column.faults.values()):
            compiler = f"{column.compiler.name} {column.compiler.toolkit}"
            _say(f"gpumatrix: {compiler} failed, which is no refusal: {fault}")
            status = 1
    print(_as_json(columns) if arguments.json else "\n".join(_as_table(columns)))
    if arguments.records:
        _say(f"Wrote {_write_record(arguments.records, columns, status)}")
    return status


def _version(text: str) -> Version | None:
    """None for the installed nvcc."""
    word = re.sub(r"^cu(\d\d)(\d)$", r"\1.\2", text.strip().lower())
    if word == _INSTALLED:
        return None
    if not re.fullmatch(r"[0-9]{1,2}(\.[0-9]{1,3}){0,2}", word):
        raise UserError(f"--cuda: {text!r} is neither a CUDA version such as 12.6 nor `{_INSTALLED}`")
    return Version(word)


def _installed_nvcc() -> Compiler:
    nvcc = find_nvcc()
    if nvcc is None:
        raise RunError(
            "found no nvcc under CUDA_HOME or on the PATH; --cuda 12.6 asks NVIDIA's wheel instead"
        )
    version = nvcc_version(nvcc)
    if version is None:
        raise RunError(f"{nvcc}: does not tell its version")
    return Compiler("nvcc", version, nvcc)


def _ask(compiler: Compiler) -> _Answers:
    answers = _Answers(compiler)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for cc, job in [(cc, pool.submit(compiler.build_for, cc)) for cc in CAPABILITIES]:
            try:
                answers.attempts[cc] = job.result()
            except CompilerFault as fault:
                answers.faults[cc] = str(fault)
    return answers


def _as_json(columns: Sequence[_Answers]) -> str:
    def cell(column: _Answers, cc: Capability) -> dict[str, object]:
        if attempt := column.attempts.get(cc):
            return {"arch": cc.arch, "builds": attempt.accepted, "message": attempt.message}
        return {"arch": cc.arch, "builds": None, "message": column.faults[cc]}

    toolkits = [
        {
            "cuda": column.compiler.toolkit,
            "compiler": column.compiler.name,
            "targets": {cc.sm: cell(column, cc) for cc in CAPABILITIES},
        }
        for column in columns
    ]
    return json.dumps({"toolkits": toolkits}, indent=2)


def _as_table(columns: Sequence[_Answers]) -> Iterator[str]:
    def line(first: str, cells: Sequence[str]) -> str:
        return (f"{first:19}" + "".join(f"{cell:9}" for cell in cells)).rstrip()

    yield line("CUDA", [column.compiler.toolkit for column in columns])
    yield line("", [column.compiler.name for column in columns])
    for cc in CAPABILITIES:
        attempts = [column.attempts.get(cc) for column in columns]
        yield line(
            f"{cc.arch:10}{cc.sm}", [("yes" if a.accepted else "no") if a else "unknown" for a in attempts]
        )


def _write_record(folder: Path, columns: Sequence[_Answers], status: int) -> Path:
    stack = Stack("toolkits", f"{sys.version_info.major}.{sys.version_info.minor}", {})
    suite = Suite("toolkits", source_hash([Path(compilers.__file__).parent]))
    try:
        writer = RecordWriter(folder, new_run(probe(), stack, suite))
        for column in columns:
            for attempt in column.attempts.values():
                writer.add_compile(attempt)
        writer.end(status)
    except OSError as error:
        raise UserError(f"{folder}: the record cannot be written there: {error.strerror}") from None
    return writer.path


def _say(text: str) -> None:
    print(for_terminal(text), file=sys.stderr)
