"""Has a compiler build for every capability."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core import CAPABILITIES, Capability
from pytest_gpumatrix._core.hardware import find_nvcc, nvcc_version, probe
from pytest_gpumatrix._core.records import Compile, RecordWriter, Stack, Suite, new_run, source_hash

from ..._base import RunError, UserError
from ..._binaries import compilers
from ..._binaries.compilers import Compiler, CompilerFault, compiler_from_wheel


@dataclass
class Answers:
    compiler: Compiler
    attempts: dict[Capability, Compile] = field(default_factory=dict)
    faults: dict[Capability, str] = field(default_factory=dict)


def find_compiler(version: Version | None) -> Compiler:
    """NVIDIA's wheel of that version, or with None this machine's nvcc."""
    return compiler_from_wheel(version) if version else _installed_nvcc()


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


def ask(compiler: Compiler) -> Answers:
    answers = Answers(compiler)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for cc, job in [(cc, pool.submit(compiler.build_for, cc)) for cc in CAPABILITIES]:
            try:
                answers.attempts[cc] = job.result()
            except CompilerFault as fault:
                answers.faults[cc] = str(fault)
    return answers


def write_record(folder: Path, columns: Sequence[Answers], status: int) -> Path:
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
