"""Shows an old bitsandbytes the stack's own CUDA runtime.

Releases with a `cuda_setup` module search the library path for a runtime, and load their build for its
version. They do not import where the path has none, and take any one where it has several.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

LIBRARY_PATH = "LD_LIBRARY_PATH"
RUNTIME_NOTE = (
    f"The stack's own CUDA runtime was put on {LIBRARY_PATH}, where this bitsandbytes looks for one."
)
_PLACES = ("nvidia/*/lib/libcudart.so.*", "torch/lib/libcudart*.so.*")  # PyPI's torch, and PyTorch's own


def link_runtime(search_path: Sequence[str], environment: Path) -> Path | None:
    """A folder in the environment that holds the runtime as `libcudart.so`. None where none is needed."""
    entries = list(map(Path, search_path))
    if not any((entry / "bitsandbytes" / "cuda_setup").is_dir() for entry in entries):
        return None
    runtimes = (file for entry in entries for place in _PLACES for file in sorted(entry.glob(place)))
    if (runtime := next(runtimes, None)) is None:
        return None
    folder = environment / "cuda-runtime"
    folder.mkdir(exist_ok=True)
    with suppress(FileExistsError):
        (folder / "libcudart.so").symlink_to(runtime)
    return folder


def library_path_with(folder: Path, path: str) -> str:
    """That folder first, and no other that holds a runtime."""
    others = (
        entry for entry in path.split(os.pathsep) if entry and not any(Path(entry).glob("libcudart.so*"))
    )
    return os.pathsep.join([str(folder), *others])
