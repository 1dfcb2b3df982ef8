"""Which files count as the suite, and the version of each test file. docs/reference/table.md lists them.

A test file's version covers the file and all that the tests of its top folder share. It depends neither on
the other test files nor on which tests a run selects.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from .fingerprint import SOURCE, file_digest, files_under, joined, source_files, text_digest
from .model import Suite, top_folder
from .named_paths import PATH_STRING, named_paths

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_OUTPUT = re.compile(r"\..*|.*(\.log|\.pyc|~)|\d{14}-.*\.jsonl")
_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_SHARED_CONFIG_FILES = ("pyproject.toml", "tox.ini", "setup.cfg")
_PYTEST_SECTION = re.compile(r"^\[(?:tool[.:])?pytest\b.*(?:\n(?!\[).*)*", re.MULTILINE)
_PYTHONPATH = re.compile(r"^pythonpath\s*[=:](.*(?:\n[ \t].*)*)", re.MULTILINE)
# Patterns, not the syntax tree: a file may be one that does not parse.
_IMPORT = re.compile(r"\bfrom +([\w.]+) +import *(\([^)]*|.*)|\bimport +(\w[\w., ]*)")
_IMPORT_BY_NAME = re.compile(
    r"(?:importorskip|import_module)\(([^,)]*)|pytest_plugins\s*=\s*([^\])]{0,2000})"
)


def describe_suite(root: Path, places: Iterable[Path], name: str | None = None) -> Suite:
    """`places` are the files and folders of the tests, and `root` is where check ids start."""
    files: dict[str, str] = {}
    for folder in top_folders(root, places):
        files.update(folder.versions())
    version = joined(text_digest(file, own.encode()) for file, own in files.items())
    return Suite(name or _project_name(root), version, dict(sorted(files.items())))


def top_folders(root: Path, places: Iterable[Path]) -> list[TopFolder]:
    found: dict[tuple[Path, str], None] = {}
    for place in places:
        # pytest names a test from outside its root by the argument that led to it.
        start = root if place.is_relative_to(root) else place if place.is_dir() else place.parent
        if place == start:
            tests = (file for file in source_files(start) if _TEST_FILE.fullmatch(file.name))
            names = ["conftest.py", *(file.relative_to(start).as_posix() for file in tests)]
        else:
            names = [place.relative_to(start).as_posix() + "/" * place.is_dir()]
        found.update(dict.fromkeys((start, top_folder(name)) for name in names))
    return [TopFolder(*key) for key in found]


class TopFolder:
    """The tests in one folder of the project's root, or those that lie in the root itself."""

    def __init__(self, root: Path, name: str) -> None:
        self._root, self.name, self._path = root, name, root / name
        if self._path != root:
            self._files = list(files_under(self._path, follow_links=True))
        elif (root / "__init__.py").exists():
            inside = {file: top_folder(self._name_of(file)) for file in files_under(root)}
            others = {folder for file, folder in inside.items() if _TEST_FILE.fullmatch(file.name)} - {name}
            self._files = [file for file, folder in inside.items() if folder not in others]
        else:  # a project's root holds much that no test reads
            self._files = list(root.glob("*.py"))
        self._tests = [file for file in self._files if _TEST_FILE.fullmatch(file.name)]

    def versions(self) -> dict[str, str]:
        """By test file, and under the folder's name for tests in any other file."""
        shared = [file_digest(file, self._name_of(file)) for file in self.shared]
        common = joined([*shared, text_digest("", self._configuration.encode())])
        versions = {self.name: common}
        for file in self._tests:
            versions[self._name_of(file)] = joined([common.encode(), file_digest(file, self._name_of(file))])
        return versions

    @cached_property
    def shared(self) -> set[Path]:
        """The files that any test of the folder may depend on."""
        own = {*self._files, self._root / "conftest.py"}
        texts = [read_source(file) for file in own if file.suffix == ".py"]
        named = set(named_paths(self._root, texts))
        on_path = {Path(os.path.abspath(self._root / word)) for word in self._pythonpath()}
        roots = {self._root, self._root / "src", *on_path, *filter(os.path.isdir, named)}
        plugins = (f"import {name}" for name in re.findall(r"""-p["', ]*([\w.]+)""", self._configuration))
        modules, words = _imported([*texts, *plugins], roots)
        for folder in on_path - {self._root, *self._root.parents}:
            modules.update(source_files(folder))
        found = {file for file in own | modules if not _TEST_FILE.fullmatch(file.name) or file.stem in words}
        found.update(filter(os.path.isfile, named))
        data = {file for file in found if not file.name.endswith(SOURCE)}
        outputs = {file for file in data if _OUTPUT.fullmatch(file.name)}
        return found - outputs - _ignored_by_git(self._root, data - outputs)

    @cached_property
    def _configuration(self) -> str:
        """What the project's files say to pytest, which looks for them from the tests' folder upwards."""
        texts = []
        for folder in dict.fromkeys([self._root, self._path]):
            texts += [read_source(folder / name) for name in _PYTEST_FILES]
            for name in _SHARED_CONFIG_FILES:
                texts += _PYTEST_SECTION.findall(read_source(folder / name))
        return "\n".join(filter(None, map(str.strip, texts)))

    def _pythonpath(self) -> list[str]:
        return re.findall(r"[\w./-]+", " ".join(_PYTHONPATH.findall(self._configuration)))

    def _name_of(self, file: Path) -> str:
        return file.relative_to(self._root).as_posix() if file.is_relative_to(self._root) else file.name


def read_source(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def _imported(texts: list[str], roots: set[Path]) -> tuple[set[Path], set[str]]:
    """The files in `roots` that these sources import, at any remove, and every word of those imports."""
    files: set[Path] = set()
    names: set[str] = set()
    words: set[str] = set()
    while texts:
        dotted = [name for text in texts for name in _imported_names(text)]
        words.update(word for name in dotted for word in name.split("."))
        new = {name.partition(".")[0] for name in dotted} - names - {""}
        names |= new
        found = {file for root in roots for name in new for file in _module_files(root / name)} - files
        files |= found
        texts = [read_source(file) for file in found if file.suffix == ".py"]
    return files, words


def _imported_names(text: str) -> Iterator[str]:
    for package, members, modules in _IMPORT.findall(text):
        for name in re.findall(r"[\w.]+", members or modules):
            yield f"{package}.{name}".lstrip(".")
    for arguments in _IMPORT_BY_NAME.findall(text):
        yield from PATH_STRING.findall("".join(arguments))


def _module_files(path: Path) -> Iterable[Path]:
    if os.path.isfile(path / "__init__.py"):
        return files_under(path)
    return [*source_files(path), *filter(os.path.isfile, [Path(f"{path}.py")])]


def _ignored_by_git(root: Path, files: set[Path]) -> set[Path]:
    """What tests and builds write beside the sources. Where git ignores the whole root, it tells nothing."""
    names = [file.relative_to(root).as_posix() for file in files if file.is_relative_to(root)]
    if not names:
        return set()
    try:
        answer = subprocess.run(
            ["git", "check-ignore", "-z", "--stdin"],
            input=b"\0".join(map(os.fsencode, [".", *names])),
            cwd=root,
            capture_output=True,
            timeout=30,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return set()
    ignored = {root / os.fsdecode(name) for name in answer.stdout.split(b"\0") if name}
    return set() if root in ignored else ignored


def _project_name(root: Path) -> str:
    pattern = r"""^\[project\][^\[]*?^name\s*=\s*["']([\w.-]+)"""
    found = re.search(pattern, read_source(root / "pyproject.toml"), re.MULTILINE)
    return found[1] if found else "tests"
