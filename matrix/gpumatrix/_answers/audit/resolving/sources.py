"""What a package's source tells when it is only read: its dependencies, and whether it is plain Python."""

from __future__ import annotations

import email
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

from ...._base import UserError
from ...._base.config import Wanted, read_wanted
from ...._base.index import PipSettings, open_url
from .memory import file_key, remembered

_GPU_FILES = {".cu", ".cuh", ".ptx", ".cubin", ".fatbin"}
_BINARIES = {".so", ".dll", ".pyd", ".whl"}
#: A build script with one of these may compile for a GPU, or fetch or write what the archive does not show.
_MAY_ADD_GPU_CODE = re.compile(
    r"cudaextension|cpp_extension|cuda_?(home|path|root|arch|ver)|cudart|nvcc|\.cu\b|cmake|backend-path"
    r"|build-backend\s*=\s*['\"](?!setuptools|hatchling|flit_core|poetry|pdm|uv_build)"
    r"|subprocess|os\.system|urlopen|urlretrieve|requests\.get|\.write|\.touch\(|\braise SystemExit",
    re.IGNORECASE,
)
_READ = re.compile(
    r"[^/]+/(PKG-INFO|setup\.py|pyproject\.toml|(.*/)?[^/]+\.egg-info/(requires|SOURCES)\.txt)"
)
_TEXT_LIMIT, _MOST_FILES, _MOST_BYTES = 2**21, 100_000, 2**31


class Source(NamedTuple):
    requires: list[str]
    doubt: str  # why it may hold GPU code; empty for one that holds none


def read_sdist(url: str, sha256: str | None, settings: PipSettings) -> Source:
    def read() -> Source:
        try:
            with open_url(url, settings) as file:
                return _judge(_members(file))
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
            return Source([], f"its archive cannot be read ({error})")

    return Source(*remembered("sources", file_key(url, sha256), read))


def read_folder(folder: Path, extras: Iterable[str]) -> tuple[Wanted, str]:
    """A project's dependencies, and why it may hold GPU code or need more."""
    try:
        wanted = read_wanted(folder / "pyproject.toml", list(extras))
    except UserError:
        return Wanted(), "its dependencies are known only by building it"
    own = (path for path in folder.iterdir() if not path.name.startswith(".") and not _is_environment(path))
    files = (file for path in own for file in (path.rglob("*") if path.is_dir() else [path]))
    found = next((file for file in files if file.suffix in _GPU_FILES), None)
    return wanted, f"it holds {found.name}" if found else ""


def _is_environment(path: Path) -> bool:
    return (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists() or path.name == "node_modules"


def _members(file: IO[bytes]) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | None]]]:
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    if is_zip:
        with zipfile.ZipFile(file) as archive:
            for entry in archive.infolist():
                yield entry.filename, entry.file_size, lambda entry=entry: archive.open(entry)  # type: ignore[misc]
        return
    with tarfile.open(fileobj=file, mode="r|*") as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            yield member.name, member.size, lambda member=member: tar.extractfile(member)  # type: ignore[misc]


def _judge(members: Iterable[tuple[str, int, Callable[[], IO[bytes] | None]]]) -> Source:
    texts: dict[str, str] = {}
    doubt, has_modules, total = "", False, 0
    for count, (name, size, opened) in enumerate(members):
        total += size
        if count > _MOST_FILES or total > _MOST_BYTES:
            return Source([], "its archive is too large to read")
        path = PurePosixPath(name)
        if _READ.fullmatch(name) and (stream := opened()):
            texts.setdefault(path.name, stream.read(_TEXT_LIMIT).decode(errors="replace"))
        elif path.suffix in _GPU_FILES or _BINARIES & set(path.suffixes):
            doubt = doubt or f"it holds {path.name}"
        has_modules |= path.suffix == ".py" and path.name != "setup.py"
    metadata = email.message_from_string(texts.get("PKG-INFO", ""))
    requires = metadata.get_all("Requires-Dist") or list(_egg_requires(texts.get("requires.txt", "")))
    # Before version 2.2, metadata may leave out the dependencies that only a build finds.
    tells_needs = requires or "SOURCES.txt" in texts or metadata.get("Metadata-Version", "") >= "2.2"
    script = texts.get("setup.py", "") + texts.get("pyproject.toml", "")
    if not doubt and (_MAY_ADD_GPU_CODE.search(script) or not (has_modules and tells_needs)):
        doubt = "only its build would show what it installs"
    return Source(list(_valid(requires)), doubt)


def _egg_requires(text: str) -> Iterator[str]:
    """setuptools' old list, whose sections are `[extra:marker]`."""
    condition = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            condition = " and ".join(
                filter(None, (marker and f"({marker})", extra and f"extra == '{extra}'"))
            )
        else:
            yield f"{line} ; {condition}" if condition else line


def _valid(lines: Iterable[str]) -> Iterator[str]:
    """One that lies at a URL is left out: uv would fetch it, and might build it."""
    for line in lines:
        with suppress(InvalidRequirement):
            if not (need := Requirement(line)).url:
                yield str(need)
