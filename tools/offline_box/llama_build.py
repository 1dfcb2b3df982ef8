"""Builds llama-cpp-python on the box, and sends the wheel home in parts so that it is built only once."""

from __future__ import annotations

import lzma
import os
import sys
from pathlib import Path

from . import cuda12, llama
from .box import Box
from .wheels import read_wheel, wheel_bytes

PART_SIZE = 16 * 10**6
_MOST_PARTS = 3  # more would not fit into a wheelhouse


def provide(box: Box, wheelhouse: Path, out: Path) -> bool:
    """Puts the wheel among the box's wheels, from carried parts if there are any."""
    wheel = box.wheels / llama.WHEEL
    if parts := sorted(wheelhouse.glob(f"llama/{llama.WHEEL}.xz.*")):
        wheel.write_bytes(lzma.decompress(b"".join(part.read_bytes() for part in parts)))
    if wheel.exists():
        return True
    source, built = box.work / llama.SOURCE_FOLDER, box.work / "llama-wheel"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--verbose",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
    ]
    settings = {
        **cuda12.compiler_settings(box.work, box.environ["PATH"]),
        "CMAKE_ARGS": " ".join(llama.CMAKE_ARGS),
        "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count() or 1),
        "SKBUILD_BUILD_DIR": str(box.work / "llama-build"),  # kept, so that a stopped build goes on
    }
    if not box.run("llama-build", [*pip, "--wheel-dir", str(built), str(source)], settings):
        return False
    wheel.write_bytes(wheel_bytes(llama.trim_wheel(read_wheel(built / llama.WHEEL))))
    write_parts(wheel, out)
    return True


def write_parts(wheel: Path, out: Path) -> None:
    packed = lzma.compress(wheel.read_bytes(), preset=0)  # most of it is GPU code that nvcc has compressed
    starts = range(0, len(packed), PART_SIZE)
    if len(starts) > _MOST_PARTS:
        print(f"llama-build: the wheel stays on the box, as it packs to {len(packed) / 2**20:.0f} MiB")
        return
    for number, start in enumerate(starts):
        (out / f"{wheel.name}.xz.{number}").write_bytes(packed[start : start + PART_SIZE])
