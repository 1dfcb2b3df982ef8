"""Turns a word of the command line into scanned targets."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..._base import Interpreter, UserError, inspect_interpreter
from ..._binaries import ZIP_MAGIC, PackageCode, Target, files_below, scan_files, scan_library, scan_wheel

_INTERPRETER = re.compile(r"(python|pypy)[\d.]*[tw]?(\.exe)?", re.IGNORECASE)
_INSTALLERS_FOLDERS = {"site-packages", "dist-packages", "ensurepip"}  # their wheels are not installed
_FILE_NAME = re.compile(r"[/\\]|\.(whl|zip|so[.\d]*|dll|pyd)$", re.IGNORECASE)


def scan_targets(word: str, system: str, processor: str) -> Iterator[Target]:
    """A folder also gives a target for each wheel in it. `system` and `processor` choose among wheels."""
    path = Path(os.path.normpath(os.path.expanduser(word)))
    if not word:
        raise UserError("an empty name is no target")
    if os.path.isdir(path):
        yield from _folder(word, path)
    elif os.path.lexists(path):
        yield (
            scan_interpreter(word, inspect_interpreter(path))
            if _INTERPRETER.fullmatch(path.name)
            else _file(word, path)
        )
    elif matches := sorted(glob.glob(word)):  # Windows shells leave patterns to the program
        for match in matches:
            yield from scan_targets(match, system, processor)
    elif "==" in word and not _FILE_NAME.search(word):
        # Imported here: TLS and HTTP take longer to load than a library takes to scan.
        from .release import scan_release

        yield scan_release(word, system, processor)
    else:
        raise UserError(f"{word}: no such file or folder. For a release on the index, write name==version")


def _folder(name: str, folder: Path) -> Iterator[Target]:
    files = list(files_below(folder))
    target = scan_files(name, files, folder)
    wheels = [
        path
        for path in files
        if path.suffix.lower() == ".whl" and _INSTALLERS_FOLDERS.isdisjoint(path.relative_to(folder).parts)
    ]
    if target.packages or not wheels:
        yield target
    for wheel in wheels:
        yield _file(str(wheel), wheel)


def scan_interpreter(name: str, interpreter: Interpreter) -> Target:
    folders = [Path(entry) for entry in interpreter.search_path if os.path.isdir(entry)]
    sites = [folder for folder in folders if any(folder.glob("*.dist-info"))]
    return scan_files(name, list(dict.fromkeys(file for site in sites for file in files_below(site))), None)


def _file(name: str, path: Path) -> Target:
    try:
        if path.is_file():
            with path.open("rb") as file:
                if file.read(2) == ZIP_MAGIC or path.suffix.lower() in {".whl", ".zip"}:
                    return scan_wheel(file, name)
    except OSError as error:
        raise UserError(f"{name}: cannot be read: {error.strerror}") from None
    if path.suffix.lower() in {".txt", ".in", ".toml", ".lock"}:
        raise UserError(f"{name}: is not a wheel or library. For requirements, use `gpumatrix audit`")
    code = scan_library(path)
    return Target(name, (PackageCode(name, None, {name: code}),) if code else ())
