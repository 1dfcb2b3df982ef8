"""CUDA 12 beside a CUDA 13 torch: the runtime and the compiler that cards below 7.5 need."""

from __future__ import annotations

import ctypes
import os
import re
import struct
import sysconfig
from pathlib import Path

from .wheels import Files, read_wheel

TOOLKIT_FOLDER = "cuda-12.9"
#: Hundreds of megabytes, so CUDA 13's serve instead. cuSPARSE is libcusparse.so.12 in both.
_TAKEN_FROM_13 = (b"libcublas", b"libcublasLt", b"libnvJitLink")
_TOOLKIT_PARTS = {  # in a conda prefix -> in NVIDIA's own layout
    "bin": "bin",
    "nvvm/bin": "nvvm/bin",
    "nvvm/libdevice": "nvvm/libdevice",
    "targets/x86_64-linux/include": "include",
    "targets/x86_64-linux/lib": "lib64",
}
_PROFILE = b"""\
TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""


def toolkit(prefix: Path) -> Files:
    """nvcc 12.9 from a conda prefix. Of cuBLAS it holds the headers, and the stubs to link against."""
    if not (prefix / "bin" / "nvcc").is_file():
        raise FileNotFoundError(f"{prefix} holds no bin/nvcc; the README says how to fill it")
    files = {
        f"{place}/{path.relative_to(prefix / part).as_posix()}": path.read_bytes()
        for part, place in _TOOLKIT_PARTS.items()
        for path in sorted((prefix / part).rglob("*"))
        if path.is_file()
    }
    files["bin/nvcc.profile"] = _PROFILE
    for name in ("libcublas.so", "libcublasLt.so"):
        files[f"lib64/{name}"] = files[f"lib64/stubs/{name}"]
    return {f"{TOOLKIT_FOLDER}/{name}": data for name, data in files.items()}


def compiler_settings(work: Path, path: str) -> dict[str, str]:
    home = work / TOOLKIT_FOLDER
    return {"CUDA_HOME": str(home), "CUDACXX": str(home / "bin/nvcc"), "PATH": f"{home}/bin:{path}"}


def relinked_to_13(library: bytes) -> bytes:
    """Changes the names of the libraries that it needs, and none of its code.

    Each name is also the version of that library's symbols, which the loader compares by its hash.
    """
    for stem in _TAKEN_FROM_13:
        old, new = stem + b".so.12", stem + b".so.13"
        end_of_tables = library.find(old + b"\0") + 2**20
        tables = library[:end_of_tables].replace(old + b"\0", new + b"\0")
        library = tables.replace(_version_entry(old), _version_entry(new)) + library[end_of_tables:]
    return library


def _version_entry(name: bytes) -> bytes:
    """How an Elf64_Vernaux begins: the System V hash of its name, and no flags."""
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return struct.pack("<IH", value, 0)


def arrange(folder: Path, runtime_wheel: Path) -> None:
    if folder.exists():  # a run from an earlier call may have the runtime open
        return
    folder.mkdir(parents=True)
    runtime = read_wheel(runtime_wheel)["nvidia/cuda_runtime/lib/libcudart.so.12"]
    (folder / "libcudart.so.12").write_bytes(runtime)
    # 0.39.0 opens both by the names that only a development package installs.
    for name, target in {"libcudart.so": "libcudart.so.12", "libcuda.so": _driver()}.items():
        if target:
            (folder / name).symlink_to(target)


def library_path(folder: Path) -> str:
    """With torch's cuBLAS, and without other runtimes: of several libcudart.so, 0.39.0 takes any."""
    entries = [
        str(Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "lib")),
        *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)),
    ]
    return os.pathsep.join([str(folder), *(e for e in entries if not Path(e, "libcudart.so").exists())])


def _driver() -> str | None:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    loaded = re.search(r"/\S*/libcuda\.so\S*", Path("/proc/self/maps").read_text(encoding="utf-8"))
    return loaded[0] if loaded else None
