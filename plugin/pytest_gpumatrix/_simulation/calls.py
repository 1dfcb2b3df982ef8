"""Makes a doubt of every call of NVIDIA's that the simulated card has no answer of its own for."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

CALLS_FILE = Path(__file__).with_name("card") / "calls.txt"
#: The same call for a default stream of each thread, or with sizes of 64 bits.
_VARIANT = re.compile(r"_(ptsz|ptds|64)$")


class Family(NamedTuple):
    file: str  # how the name of NVIDIA's library starts
    prefix: str  # how the names of its calls start
    part: str  # the folder of card/ that answers for it
    error: str  # in C, its status for what is not supported


FAMILIES = {
    "driver": Family("libcuda.", "cu", "driver", "NOT_SUPPORTED"),
    "NVML": Family("libnvidia-ml.", "nvml", "driver", "3"),
    "runtime": Family("libcudart.", "(?:__)?cuda", "runtime", "remembered(NOT_SUPPORTED)"),
    "cuBLAS": Family("libcublas", "cublas", "runtime", "15"),
    "cuDNN": Family("libcudnn", "cudnn", "runtime", "3000"),
    "cuFFT": Family("libcufft.", "cufft", "runtime", "16"),
    "cuRAND": Family("libcurand.", "curand", "runtime", "203"),
    "cuSOLVER": Family("libcusolver.", "cusolver", "runtime", "9"),
    "cuSPARSE": Family("libcusparse", "cusparse", "runtime", "10"),
    "NCCL": Family("libnccl.", "nccl", "runtime", "5"),
}


def known_calls() -> dict[str, list[str]]:
    sections = re.findall(r"^\[(\w+)\]\n([^\[]*)", CALLS_FILE.read_text(encoding="utf-8"), re.MULTILINE)
    return {family: names.split() for family, names in sections}


def fallbacks(part: str) -> str:
    """C source with a weak definition of each call, which gives way to one in that part of card/."""
    lines = ['#pragma GCC optimize("O0")', '#include "card.h"']  # a third of the time to compile
    for family, names in known_calls().items():
        if FAMILIES[family].part == part:
            bases = {name: _VARIANT.sub("", name) for name in names}
            variants = {name: base for name, base in bases.items() if base != name and base in bases}
            lines += [
                f"UNANSWERED({name}, {FAMILIES[family].error})" for name in names if name not in variants
            ]
            lines += [f"VARIANT({name}, {base})" for name, base in variants.items()]
    return "\n".join([*lines, ""])
