"""The files that hold the scanned builds: one a library, laid out so that a diff is easy to read."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_name

from ..._base import UserError, replace_file
from ..._binaries import GpuCode
from .build import Build

DATA = Path(__file__).parent / "data"
_SOURCES = {True: "the wheel on PyPI", False: "the wheel on PyTorch's index"}


def family(package: str) -> str:
    """The distributions of one library for several CUDA releases share a file, as cupy-cuda12x does."""
    return re.sub(r"-(cu\d\d|cuda\d\dx)$", "", package)


def source_of(index: str) -> str:
    return _SOURCES[index == "pypi"]


def load(folder: Path, package: str) -> list[Build]:
    """The builds of every distribution in the package's family."""
    path = folder / f"{family(package)}.json"
    if not path.exists():
        return []
    loaded = []
    try:
        for entry in json.loads(path.read_bytes()):
            libraries = {}
            for group in entry.pop("libraries"):
                code = GpuCode.from_json(group["fatbins"], group.get("size", 0))
                libraries.update(dict.fromkeys(group["files"], code))
            entry["pythons"] = tuple(entry["pythons"].split())
            name = canonicalize_name(entry["wheel"].partition("-")[0])
            facts = {"cuda": None, "index": "pypi", "glibc": None, "released": None} | entry
            source = source_of(facts["index"])
            loaded.append(Build(package=name, scanned=True, source=source, libraries=libraries, **facts))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{path}: is not a kernel catalogue ({error}); restore it or delete it") from None
    return loaded


def save(folder: Path, package: str, builds: Iterable[Build]) -> None:
    ordered = sorted(builds, key=lambda build: (build.package, build.processor != "x86_64", build.order))
    replace_file(folder / f"{family(package)}.json", "[\n" + ",\n".join(map(_entry, ordered)) + "\n]\n")


def _entry(build: Build) -> str:
    """A line for the build without its defaults, then one for each set of libraries with the same fatbins."""
    files_with: dict[str, list[str]] = {}
    for name, code in sorted(build.libraries.items()):
        files_with.setdefault(json.dumps(code.to_json()), []).append(name)
    groups = []
    for fatbins, files in files_with.items():
        size = max(build.libraries[name].size for name in files)
        sized = f', "size": {size}' if size else ""
        groups.append(f'\n  {{"fatbins": {fatbins}, "files": {json.dumps(files)}{sized}}}')
    facts = {
        "version": build.version,
        "os": build.os,
        "processor": build.processor if build.processor != "x86_64" else None,
        "cuda": build.cuda,
        "index": build.index if build.index != "pypi" else None,
        "wheel": build.wheel,
        "sha256": build.sha256,
        "pythons": " ".join(build.pythons),
        "released": build.released,
        "glibc": build.glibc,
        "pins": dict(sorted(build.pins.items())) or None,
    }
    line = json.dumps({name: value for name, value in facts.items() if value is not None})
    return f'{line[:-1]}, "libraries": [{",".join(groups)}]}}'
