"""Rebuilds data/releases.json from the package index: `python -m tools.catalogue.refresh`."""

from __future__ import annotations

import email
import json
import re
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import cache
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from gpumatrix._base.files import replace_file
from gpumatrix._base.index.fetch import open_url
from gpumatrix._base.index.listing import IndexFile, list_files
from gpumatrix._base.index.pip_settings import PipSettings, read_pip_settings
from gpumatrix._compat.releases import COMPANIONS, DATA_FILE

_FIRST = {
    "transformers": "4.26",
    "peft": "0.3",
    "accelerate": "0.17",
    "bitsandbytes": "0.37",
    "torchvision": "0.14",
    "torchaudio": "0.13",
}
_TRACKED = {*_FIRST, "torch", "numpy"}
#: The floors that transformers checks as it runs and does not declare: package, file, pattern.
_RUN_TIME_FLOORS = (
    ("torch", "utils/import_utils.py", r"Disabling PyTorch because PyTorch >= ([\d.]+)"),
    ("accelerate", "utils/import_utils.py", r'ACCELERATE_MIN_VERSION = "([\d.]+)"'),
    ("bitsandbytes", "utils/import_utils.py", r'BITSANDBYTES_MIN_VERSION = "([\d.]+)"'),
    ("bitsandbytes", "quantizers/quantizer_bnb_4bit.py", r'bytes"\)\) < version.parse\("([\d.]+)"'),
    ("peft", "integrations/peft.py", r'MIN_PEFT_VERSION = "([\d.]+)"'),
)
_SOURCE = (
    "Each release's wheel on PyPI: its METADATA and, for transformers, the floors of its `torch` extra "
    "and the version checks in utils/import_utils.py, integrations/peft.py and quantizers/"
)


@cache
def _index_alone() -> PipSettings:
    """A local copy of a wheel would hide the index's, which has the date."""
    return replace(read_pip_settings(), extra_index_urls=(), find_links=())


def _wheels(package: str) -> list[IndexFile]:
    """The last patch of each minor release; every patch of what is built against one torch."""
    chosen = {}
    for file in list_files(package, _index_alone()):
        version = file.version
        public = file.uploaded and not (file.yanked or version.is_prerelease or version.local)
        if public and version >= Version(_FIRST[package]) and file.is_wheel_for("linux"):
            chosen[version.release[: 3 if package in COMPANIONS else 2]] = file
    return list(chosen.values())


def _demands(package: str, wheel: zipfile.ZipFile) -> Iterator[tuple[str, SpecifierSet]]:
    names = wheel.namelist()
    metadata = email.message_from_bytes(wheel.read(next(n for n in names if n.endswith("-info/METADATA"))))
    for requirement in map(Requirement, metadata.get_all("Requires-Dist", [])):
        name: str = canonicalize_name(requirement.name)
        if name in _TRACKED and not requirement.marker:
            yield name, requirement.specifier
        elif name in _TRACKED and requirement.marker and requirement.marker.evaluate({"extra": "torch"}):
            # An extra's ceiling binds nobody who does not ask for that extra.
            yield name, SpecifierSet(",".join(str(s) for s in requirement.specifier if s.operator == ">="))
    for name, file, pattern in _RUN_TIME_FLOORS if package == "transformers" else ():
        if f"{package}/{file}" in names:
            for floor in re.findall(pattern, wheel.read(f"{package}/{file}").decode()):
                yield name, SpecifierSet(f">={floor}")


@cache
def _torch_dates() -> dict[date, Version]:
    files = [
        f for f in list_files("torch", _index_alone()) if not (f.version.is_prerelease or f.version.local)
    ]
    return {date.fromisoformat(file.uploaded): file.version for file in files if file.uploaded}


def _entry(package: str, file: IndexFile) -> dict[str, Any]:
    requires: dict[str, SpecifierSet] = {}
    with open_url(file.url, _index_alone()) as stream, zipfile.ZipFile(stream) as wheel:
        for name, specifier in _demands(package, wheel):
            requires[name] = requires.get(name, SpecifierSet()) & specifier
    entry = {"version": str(file.version), "released": file.uploaded, "python": file.requires_python or ""}
    if package in COMPANIONS and file.uploaded:
        # They come out together with a torch, and one that pins none still needs that torch or a later one.
        day = date.fromisoformat(file.uploaded)
        torch = _torch_dates()[min(_torch_dates(), key=lambda other: abs(other - day))]
        requires.setdefault("torch", SpecifierSet(f">={torch}"))
        entry["built_with"] = f"{torch.major}.{torch.minor}"
    return {**entry, "requires": {name: str(wanted) for name, wanted in sorted(requires.items()) if wanted}}


def main() -> None:
    sections = []
    with ThreadPoolExecutor(4) as pool:
        for package in _FIRST:
            wheels = _wheels(package)
            lines = ",\n".join(
                f"      {json.dumps(e)}" for e in pool.map(_entry, [package] * len(wheels), wheels)
            )
            sections.append(f'    "{package}": [\n{lines}\n    ]')
    packages = ",\n".join(sections)
    replace_file(
        DATA_FILE, f'{{\n  "source": {json.dumps(_SOURCE)},\n  "packages": {{\n{packages}\n  }}\n}}\n'
    )


if __name__ == "__main__":
    main()
