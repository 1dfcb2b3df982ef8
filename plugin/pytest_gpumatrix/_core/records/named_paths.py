"""The files and folders outside their own that tests name by a path from the project's root."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from .fingerprint import files_under

PATH_STRING = re.compile(r"""["']([\w./-]{1,200})["']""")
_DATA = (".csv", ".json", ".jsonl", ".npy", ".npz", ".pt", ".py", ".safetensors", ".yaml", ".yml")
_READS = re.compile(r"\b(read|load)\w*\(")
_PATH_JOINT = re.compile(r"""["'] */ *["']""")
_MAKES_PATH = re.compile(r"""/ *["']|\b(Path|path\.join|joinpath|listdir|scandir|walk)\(""")
_OUTPUT_FOLDER = re.compile(
    r"\..*|(.*[_-])?(out|output|result|report|record|run|log|tmp|temp|cache|checkpoint|artifact|build|site)s?"
)
_MOST_FILES, _MOST_BYTES = 1000, 256 * 2**20


def named_paths(root: Path, texts: Iterable[str]) -> Iterator[Path]:
    """A string counts only where it is used as a path: a file in the root may be a flag or an output."""
    present = {path.name: os.path.isdir(path) for path in root.glob("*")}
    folders = set()
    for line in (line for text in texts for line in _PATH_JOINT.sub("/", text).splitlines()):
        for string in PATH_STRING.findall(line):
            steps = [step for step in string.split("/") if step.strip(".")]
            if not steps or steps[0] not in present:
                continue
            if present[steps[0]] or string.endswith(_DATA) or _READS.search(line):
                yield root.joinpath(*steps)
            if _MAKES_PATH.search(line) and not any(map(_OUTPUT_FOLDER.fullmatch, steps)):
                folders.add(root.joinpath(*steps))
    for folder in folders:
        yield from _data_in(folder)


def _data_in(folder: Path) -> list[Path]:
    """A whole data set would take too long to read. Modules count where they are imported."""
    files = list(islice(files_under(folder), _MOST_FILES + 1))
    data = [file for file in files if file.suffix != ".py" and os.path.isfile(file)]
    return data if len(files) <= _MOST_FILES and sum(map(os.path.getsize, data)) <= _MOST_BYTES else []
