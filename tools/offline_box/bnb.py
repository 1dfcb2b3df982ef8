"""Cuts bitsandbytes wheels down to what loads beside a CUDA 13.0 torch."""

from __future__ import annotations

import re
import subprocess
import tempfile
from pathlib import Path

from .cuda12 import relinked_to_13
from .wheels import Files

#: The libraries that each release keeps, with the names that it will look for. 0.42.0 goes by torch's CUDA
#: version, 0.39.0 by the libcudart.so on the library path, and the others by BNB_CUDA_VERSION or torch's.
BUILDS = {
    "0.51.0": {"cuda130": "cuda130", "cuda126": "cuda126"},
    "0.50.2": {"cuda130": "cuda130"},
    "0.49.2": {"cuda130": "cuda130"},
    "0.48.2": {"cuda130": "cuda130"},
    "0.47.0": {"cuda126": "cuda126"},
    "0.42.0": {"cuda121": "cuda130"},
    "0.39.0": {"cuda121": "cuda129"},
}
NEWEST = "0.51.0"
OLD = ("0.42.0", "0.39.0")
FIXED = "0.42.0"
FIXED_FOLDER = f"bitsandbytes-{FIXED}-fixed"

_PATCH = Path(__file__).with_name("int8-fallback-overflow.patch")
_PYPROJECT = f"""\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "bitsandbytes"
version = "{FIXED}"
dependencies = ["scipy"]

[tool.setuptools]
packages.find.include = ["bitsandbytes*"]
package-data.bitsandbytes = ["*.so"]
"""


def trim(files: Files, version: str) -> Files:
    kept = {}
    for name, data in files.items():
        library = re.fullmatch(r"bitsandbytes/libbitsandbytes_(cuda\d+)(_nocublaslt)?\.so", name)
        if library and library[1] in BUILDS[version]:
            kept[name.replace(library[1], BUILDS[version][library[1]])] = relinked_to_13(data)
        elif name.endswith("_cpu.so") or not (name.endswith(".so") or name.startswith("tests/")):
            kept[name] = data
    if version in OLD:  # they import triton.ops, which Triton has removed
        kept["bitsandbytes/triton/triton_utils.py"] = b"def is_triton_available():\n    return False\n"
    return kept


def fixed_checkout(trimmed: Files) -> Files:
    """The Python source with the patch applied, and no native library."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for name, data in trimmed.items():
            if name.startswith("bitsandbytes/") and name.endswith(".py"):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(data)
        (root / "pyproject.toml").write_text(_PYPROJECT, encoding="utf-8")
        subprocess.run(["git", "apply", str(_PATCH.resolve())], cwd=root, check=True)
        paths = sorted(path for path in root.rglob("*") if path.is_file())
        return {f"{FIXED_FOLDER}/{path.relative_to(root).as_posix()}": path.read_bytes() for path in paths}
