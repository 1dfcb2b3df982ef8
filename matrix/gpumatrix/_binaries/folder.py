"""Scans a folder or an environment, and sorts its libraries into packages."""

from __future__ import annotations

import contextlib
import csv
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.facts import libraries
from pytest_gpumatrix._core.records import cuda_in_torch_version

from .._base import UserError, read_bytes
from .code import GpuCode
from .library import is_library_name, scan_library
from .package import PackageCode, has_gpu_job
from .target import Target

_Owner = tuple[str, str | None]  # a package's name and version
_RECORD_LIMIT = 2**26


def files_below(folder: Path) -> Iterator[Path]:
    """A link to a folder is not followed, so no file comes twice."""

    def refuse(error: OSError) -> NoReturn:
        raise UserError(f"{error.filename}: cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name not in {".git", "__pycache__"})
        for name in sorted(names):
            if is_library_name(name) or name.lower().endswith(".whl") or name in {"RECORD", "version.py"}:
                yield Path(parent, name)


def scan_files(name: str, files: Sequence[Path], root: Path | None) -> Target:
    """Libraries are named by their path from `root`, or in full without one."""
    owners, installed = _owners([path for path in files if path.name == "RECORD"])
    versions = [path for path in files if path.absolute().parts[-2:] == ("torch", "version.py")]
    cudas = {cuda_in_torch_version(read_bytes(path).decode(errors="replace")) for path in versions}
    held: dict[_Owner, dict[str, GpuCode]] = {}
    for path in files:
        if is_library_name(path.name) and path.exists() and not _is_alias(path):
            label = (path.relative_to(root) if root else path).as_posix()
            owner = owners.get(path) or _owner_by_place(path, label, installed)
            held.setdefault(owner, {})[label] = scan_library(path)
    if cudas == {"cpu"}:
        held.update({owner: {} for owner in installed if owner[0] == "torch" and owner not in held})
    packages = []
    for owner in sorted(held, key=str):
        with_code = {label: code for label, code in held[owner].items() if code}
        # A CUDA build of torch without such code links to libraries that lie elsewhere.
        is_cpu_build = cudas <= {"cpu"} if owner[0] == "torch" else has_gpu_job(owner[0])
        if with_code or is_cpu_build:
            packages.append(PackageCode(*owner, with_code))
    torch_cuda = cudas.pop() if len(cudas) == 1 else None
    return Target(name, tuple(packages), torch_cuda, is_environment=bool(installed))


def _is_alias(path: Path) -> bool:
    """`libx.so`, where it is a link to `libx.so.1` beside it."""
    if not path.is_symlink():
        return False
    real = path.resolve()
    return real.parent == path.parent.resolve() and is_library_name(real.name)


def _owners(records: Sequence[Path]) -> tuple[dict[Path, _Owner], dict[_Owner, Path]]:
    """The package of each installed library, and the site folder of each package."""
    owners, installed = {}, {}
    for record in records:
        if record.parent.suffix != ".dist-info":
            continue
        name, _, version = record.parent.stem.partition("-")
        owner: _Owner = (canonicalize_name(name), version or None)
        site = record.parent.parent
        installed[owner] = site
        with contextlib.suppress(csv.Error):  # its libraries are still listed, each as a package of its own
            for row in csv.reader(read_bytes(record, _RECORD_LIMIT).decode(errors="replace").splitlines()):
                if row and is_library_name(row[0]):
                    owners[Path(os.path.normpath(site / row[0]))] = owner
    return owners, installed


def _owner_by_place(path: Path, label: str, installed: Mapping[_Owner, Path]) -> _Owner:
    """For a library that no installer noted: one built in place, or in a folder that was copied."""
    for library in filter(lambda library: library.essential, libraries().values()):
        folder = Path(*library.module.split("."))
        in_its_folder = any(parent.match(str(folder)) for parent in path.absolute().parents[:2])
        # What is compiled on install has the same binaries as the other programs built from that source.
        by_name = library.gpu_code == "wheel" and library.is_essential(path.absolute().as_posix())
        if in_its_folder or by_name:
            known = (
                owner
                for owner, site in installed.items()
                if owner[0] in library.distributions and site / folder in path.parents
            )
            return next(known, (library.distributions[0], None))
    return label, None
