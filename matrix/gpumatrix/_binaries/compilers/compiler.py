"""Has one compiler build an empty kernel for one capability."""

from __future__ import annotations

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pytest_gpumatrix._core import Capability, ProgramError, run_program
from pytest_gpumatrix._core.records import Compile

from ..._base import RunError

_SECONDS = 120
#: The PTX is old enough for every target, so that only the option decides.
_SOURCES = {
    "nvcc": ("kernel.cu", "__global__ void kernel() {}\n"),
    "ptxas": (
        "kernel.ptx",
        ".version 6.3\n.target sm_30\n.address_size 64\n.visible .entry kernel() { ret; }\n",
    ),
}
_REFUSAL = r"Unsupported gpu architecture '(compute|sm)_{0}'|Value 'sm_{0}' is not defined for option"


class CompilerFault(RunError):
    """The compiler failed for another reason than the target, which says nothing about the target."""


@dataclass(frozen=True)
class Compiler:
    name: Literal["nvcc", "ptxas"]
    toolkit: str  # major.minor, as the program itself says
    program: Path

    def build_for(self, cc: Capability) -> Compile:
        file_name, source = _SOURCES[self.name]
        options = ["-cubin"] if self.name == "nvcc" else []
        try:
            with tempfile.TemporaryDirectory(prefix="gpumatrix-") as folder:
                Path(folder, file_name).write_text(source, encoding="utf-8")
                child = run_program(
                    [self.program.absolute(), *options, f"-arch={cc.sm}", file_name, "-o", "kernel.cubin"],
                    cwd=folder,
                    seconds=_SECONDS,
                )
                cubin = Path(folder, "kernel.cubin")
                built = (
                    child.returncode == 0 and cubin.is_file() and cubin.read_bytes().startswith(b"\x7fELF")
                )
        except OSError as error:
            raise CompilerFault(f"cannot be run: {error.strerror}") from None
        except ProgramError as error:
            raise CompilerFault(str(error)) from None
        lines = [" ".join(line.split()) for line in (child.stdout + child.stderr).splitlines()]
        if built:
            notice = next((line for line in lines if "warning" in line.lower()), "")  # a coming removal
            return Compile(self.toolkit, self.name, str(cc), True, notice)
        refusal = re.compile(_REFUSAL.format(f"{cc.major}{cc.minor}"))
        if reason := next(filter(refusal.search, lines), None):
            return Compile(self.toolkit, self.name, str(cc), False, reason)
        raise CompilerFault(
            " ".join(lines).strip()[-300:] or f"ended with status {child.returncode} and no cubin"
        )
