"""The files that hold the scanned builds: one a package, laid out so that a diff is easy to read."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from ..._base import UserError, read_text, replace_file
from ..._binaries import GpuCode
from .build import Build

DATA = Path(__file__).parent / "data"
_STORED = [field.name for field in fields(Build) if field.name not in {"package", "scanned", "libraries"}]


def load(folder: Path, package: str) -> list[Build]:
    path = folder / f"{package}.json"
    if not path.exists():
        return []
    loaded = []
    try:
        for entry in json.loads(read_text(path, limit=2**24)):
            libraries = {}
            for group in entry.pop("libraries"):
                libraries.update(dict.fromkeys(group["files"], GpuCode.from_json(group["fatbins"])))
            entry["pythons"] = tuple(entry["pythons"])
            loaded.append(Build(package=package, scanned=True, libraries=libraries, **entry))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{path}: is not a kernel catalogue ({error}); restore it or delete it") from None
    return loaded


def save(folder: Path, package: str, builds: Iterable[Build]) -> None:
    entries = map(_entry, sorted(builds, key=lambda build: build.order))
    replace_file(folder / f"{package}.json", "[\n" + ",\n".join(entries) + "\n]\n")


def _entry(build: Build) -> str:
    """A line for the build, then one for each set of libraries with the same fatbins."""
    files_with: dict[str, list[str]] = {}
    for name, code in sorted(build.libraries.items()):
        files_with.setdefault(json.dumps(code.to_json()), []).append(name)
    groups = (
        f'\n  {{"fatbins": {code}, "files": {json.dumps(files)}}}' for code, files in files_with.items()
    )
    facts = json.dumps({name: getattr(build, name) for name in _STORED})
    return f'{facts[:-1]}, "libraries": [{",".join(groups)}]}}'
