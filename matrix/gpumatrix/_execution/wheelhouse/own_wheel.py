"""Packs the running gpumatrix as a wheel, since it never fetches itself from an index."""

from __future__ import annotations

import base64
import hashlib
import io
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

import pytest_gpumatrix

from ..._base import UserError, replace_file
from ..runner import package_files


def own_requirements() -> list[str]:
    """With those of the `matrix` extra. Their markers stay, to be judged for the other machine."""
    lines = []
    for need in map(Requirement, _installed().requires or []):
        marker = str(need.marker or "")
        if "extra" not in marker or 'extra == "matrix"' in marker:
            lines.append(str(need).replace('extra == "matrix"', 'python_version >= "3"'))
    return lines


def write_own_wheel(folder: Path) -> Path:
    installed = _installed()
    stem = f"pytest_gpumatrix-{installed.version}"
    sources = package_files(Path(pytest_gpumatrix.__file__).parent, "pytest_gpumatrix")
    sources |= package_files(Path(__file__).parents[2], "gpumatrix")
    files = {name: file.read_bytes() for name, file in sources.items()}
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        if text := installed.read_text(name):
            files[f"{stem}.dist-info/{name}"] = text.encode()
    files[f"{stem}.dist-info/WHEEL"] = (
        b"Wheel-Version: 1.0\nGenerator: gpumatrix\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    )
    record = [f"{name},sha256={_hash(content)},{len(content)}" for name, content in files.items()]
    files[f"{stem}.dist-info/RECORD"] = "\n".join([*record, f"{stem}.dist-info/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    replace_file(path := folder / f"{stem}-py3-none-any.whl", packed.getvalue())
    return path


def _installed() -> metadata.Distribution:
    try:
        return metadata.distribution("pytest-gpumatrix")
    except metadata.PackageNotFoundError:
        raise UserError("gpumatrix is not installed, so it cannot pack itself; add --stacks-only") from None


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
