"""Takes the place of nvidia-smi, which accelerate and Triton ask about the card. Run as a script."""

from __future__ import annotations

import argparse
import ctypes
import sys
from typing import NoReturn

_CLOCK, _MEMORY_CLOCK, _MAJOR, _MINOR = 13, 36, 75, 76
_library = ctypes.CDLL(None)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Also what would change a real card's settings ends here."""
        doubt = f"the simulated card does not answer `nvidia-smi {' '.join(sys.argv[1:])}`"
        _library.gpumatrix_note_doubt(doubt.encode(errors="replace"))
        sys.exit(doubt)


def _text(function: str, *arguments: object) -> str:
    text = ctypes.create_string_buffer(256)
    getattr(_library, function)(*arguments, text, len(text))
    return text.value.decode()


def _attribute(number: int) -> int:
    value = ctypes.c_int()
    _library.cuDeviceGetAttribute(ctypes.byref(value), number, 0)
    return value.value


def _fields() -> dict[str, tuple[object, str]]:
    """Each value with its unit."""
    _library.cuInit(0)
    memory = (ctypes.c_uint64 * 3)()
    _library.nvmlDeviceGetMemoryInfo(None, memory)
    return {
        "count": (1, ""),
        "index": (0, ""),
        **dict.fromkeys(("name", "gpu_name"), (_text("nvmlDeviceGetName", None), "")),
        **dict.fromkeys(("uuid", "gpu_uuid"), (_text("nvmlDeviceGetUUID", None), "")),
        "driver_version": (_text("nvmlSystemGetDriverVersion"), ""),
        "compute_cap": (f"{_attribute(_MAJOR)}.{_attribute(_MINOR)}", ""),
        "clocks.max.sm": (_attribute(_CLOCK) // 1000, "MHz"),
        "clocks.max.memory": (_attribute(_MEMORY_CLOCK) // 1000, "MHz"),
        **{f"memory.{name}": (size >> 20, "MiB") for name, size in zip(("total", "free", "used"), memory)},
    }


def main() -> None:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("-i", "--id", choices=["0"])
    parser.add_argument("-L", "--list-gpus", action="store_true")
    parser.add_argument("--query-gpu")
    parser.add_argument("--format", default="csv")
    options, fields = parser.parse_args(), _fields()
    if not options.query_gpu:
        if not options.list_gpus:
            print(f"A simulated card. Driver Version: {fields['driver_version'][0]}")
        print(f"GPU 0: {fields['name'][0]} (UUID: {fields['uuid'][0]})")
        return
    names = options.query_gpu.split(",")
    if set(names) - set(fields):
        parser.error("unknown field")
    if "noheader" not in options.format:
        print(", ".join(f"{name} [{fields[name][1]}]".removesuffix(" []") for name in names))
    with_units = "nounits" not in options.format
    print(", ".join(f"{value} {unit * with_units}".strip() for value, unit in map(fields.__getitem__, names)))


if __name__ == "__main__":
    main()
