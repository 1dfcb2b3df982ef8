"""The version of a suite: a hash of all that its tests could depend on, as docs/reference/table.md lists."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..processes import ProgramError, run_program
from .fingerprint import SOURCE, content_of, file_digest, files_under, joined, read_source, text_digest
from .model import EVERY_FILE, VERSION_METHOD, Suite, top_folder

BUILT_IN_SUITE = "gpumatrix"
#: The name of a suite whose project has none.
UNNAMED_SUITE = "tests"

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_PYTEST_FILES = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
_PYTHONPATH = re.compile(r"^pythonpath\s*[=:]( *\[[^]]*|.*(?:\n[ \t].*)*)", re.MULTILINE)
_PYTEST_SECTION = re.compile(r"^\[(tool[.:])?pytest\b", re.MULTILINE)
_NEVER_READ = re.compile(r"(README|CHANGE|LICEN[CS]E|NOTES)\w*(\.(md|rst|txt))?|gpumatrix\.toml|.*(\.pyc|~)")
_LOG = re.compile(r"(.*\.)?log|nohup\.out|slurm-\d+\.out")
_PROSE = (".md", ".rst")
_OWN_CONFIG = re.compile(rb"^\[+tool\.gpumatrix\b.*(?:\n(?!\[).*)*", re.MULTILINE)
_RECORD_START = b'{"type":"run","format":'


def is_test_file(file: Path) -> bool:
    return bool(_TEST_FILE.fullmatch(file.name))


def describe_suite(root: Path, places: Iterable[Path] = (), name: str = UNNAMED_SUITE) -> Suite:
    """A project's tests. `places` are files and folders that hold tests, whatever those are called."""
    files = set(_project_files(root, list(places)))
    version = joined(filter(None, (_digest(file, _name(file, root)) for file in files)))
    tests = sorted(_name(file, root) for file in files if is_test_file(file))
    commit = _ask_git(root, "rev-parse", "HEAD")[:12].strip()
    versions = dict.fromkeys([EVERY_FILE, *tests], version)
    return Suite(name, version, versions, VERSION_METHOD, commit)


def describe_built_in_suite(root: Path) -> Suite:
    """Each test file is versioned with the helpers that it can reach, so that an edit voids few results."""
    digests = {
        file: file_digest(file, _name(file, root)) for file in files_under(root) if file.suffix != ".pyc"
    }
    tests = sorted(filter(is_test_file, digests))
    apart = {test.parent for test in tests} - {root}
    versions = {}
    for test in tests:
        helpers = (file for file in digests.keys() - tests if file.parent not in apart - {test.parent})
        versions[_name(test, root)] = joined(map(digests.__getitem__, [test, *helpers]))
    version = joined(digests.values())
    return Suite(BUILT_IN_SUITE, version, {EVERY_FILE: version, **versions}, VERSION_METHOD)


def _project_files(root: Path, places: list[Path]) -> Iterator[Path]:
    tracked = _listed_by_git(root, "--recurse-submodules")
    ignored = _listed_by_git(root, "--others", "--ignored", "--exclude-standard", "--directory")
    if root in ignored:  # git then says nothing about the files in it
        ignored = set()
    present = {*files_under(root, ignored), *filter(os.path.lexists, tracked)}
    tests = {file for file in present if is_test_file(file)}
    folders = {_test_folder(place, root) for place in (*places, *tests)}
    of_tests = {file for folder in folders for file in files_under(folder, ignored, of_tests=True)}
    configuration = [folder / name for folder in {root, *folders} for name in _PYTEST_FILES]
    configuration += _configuration_above(root)
    elsewhere = [*_on_pythonpath(configuration, root), *_linked_source(root)]
    present.update(file for folder in elsewhere for file in files_under(folder))
    sites = _sites(present | of_tests, root, tests)

    yield from filter(os.path.isfile, configuration)
    for file in present | of_tests:
        if file.name.endswith(SOURCE):
            yield file
        elif _NEVER_READ.fullmatch(file.name) or (sites and not sites.isdisjoint(file.parents)):
            continue
        elif _LOG.fullmatch(file.name):
            yield from [file] * (file in of_tests and file in tracked)
        elif file.suffix in _PROSE:  # among the tests it may be what one of them expects
            yield from [file] * (file in of_tests and file.parent not in folders)
        elif file in tracked or (file in of_tests and file.name[0] != "."):
            yield file


def _configuration_above(root: Path) -> list[Path]:
    """pytest takes the nearest configuration, and each conftest.py from there down."""
    folders = [root, *root.parents]
    for height, folder in enumerate(folders):
        for file in (folder / name for name in _PYTEST_FILES):
            if os.path.isfile(file) and ("pytest" in file.name or _PYTEST_SECTION.search(read_source(file))):
                return [file, *(between / "conftest.py" for between in folders[: height + 1])]
    return []


def _on_pythonpath(configuration: list[Path], root: Path) -> Iterator[Path]:
    """The folders outside the root."""
    for file in configuration:
        for word in re.findall(r"[\w./-]+", " ".join(_PYTHONPATH.findall(read_source(file)))):
            folder = Path(os.path.abspath(file.parent / word))
            if not folder.is_relative_to(root):
                yield folder


def _linked_source(root: Path) -> Iterator[Path]:
    """Links to data are not followed, as a dataset may hold millions of files."""
    for link in (*root.glob("*"), *root.glob("src/*")):
        if link.is_symlink() and os.path.isdir(link):
            with suppress(OSError), os.scandir(link) as entries:
                if any(entry.name.endswith(SOURCE) for entry in islice(entries, 1000)):
                    yield link


def _test_folder(place: Path, root: Path) -> Path:
    folder = place if os.path.isdir(place) else place.parent
    return root / top_folder(f"{_name(folder, root)}/") if root in folder.parents else folder


def _sites(files: set[Path], root: Path, tests: set[Path]) -> set[Path]:
    """The folders that `gpumatrix report` has written into."""
    folders = {file.parent for file in files if file.name == "support.md"} - {root}
    return {
        folder
        for folder in folders
        if folder / "index.html" in files and not any(folder in test.parents for test in tests)
    }


def _digest(file: Path, name: str) -> bytes:
    """Empty for a run record, whatever it is called, and for a file that only configures gpumatrix."""
    content = content_of(file)
    if file.name == "pyproject.toml":
        content = b"\n".join(line for line in _OWN_CONFIG.sub(b"", content).splitlines() if line.strip())
        return content and text_digest(name, content)
    return b"" if content.startswith(_RECORD_START) else text_digest(name, content)


def _name(file: Path, root: Path) -> str:
    """pytest, too, names a test from outside its root by the file alone."""
    path, start = file.as_posix(), root.as_posix().rstrip("/") + "/"
    return path[len(start) :] if path.startswith(start) else file.name


def _listed_by_git(root: Path, *options: str) -> set[Path]:
    return {root / name for name in _ask_git(root, "ls-files", "-z", *options).split("\0") if name}


def _ask_git(root: Path, *arguments: str) -> str:
    if any(os.path.exists(folder / ".git") for folder in (root, *root.parents)):
        with suppress(ProgramError):
            answer = run_program(["git", "-C", root, *arguments], seconds=60)
            return "" if answer.returncode else answer.stdout
    return ""
