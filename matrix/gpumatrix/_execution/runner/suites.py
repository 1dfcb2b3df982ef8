"""What pytest is to run: the built-in suite, or a project's own tests."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_gpumatrix._core.records import Suite, source_files, source_hash

from ..._base.config import Config, read_toml
from .staging import SUITE

#: The files in which every check needs these libraries, besides torch.
NEEDS = {
    "test_4bit.py": ("bitsandbytes",),
    "test_bitsandbytes.py": ("bitsandbytes",),
    "test_generation.py": ("bitsandbytes", "transformers"),
    "test_int8.py": ("bitsandbytes",),
    "test_lora.py": ("transformers", "peft"),
    "test_optimizers.py": ("bitsandbytes",),
}
_IMPORT = re.compile(
    r"""\bfrom +(\w+)[\w.]* +import\b|\bimport +(\w[\w., ]*)|(?:importorskip|import_module)\(\s*["'](\w+)"""
)
_WRITES_A_FILE = re.compile(r"--(junit-?xml|basetemp|log-file|debug)(?:=(.+))?")


def describe_suite(config: Config) -> Suite:
    """The version does not depend on which tests a run selects.

    It covers the project's modules that the tests import, as an identity has only what is installed.
    """
    if not config.tests:
        return Suite("gpumatrix", source_hash([SUITE]))
    places = [_path(config, test) for test in config.tests]
    above = {folder for place in places for folder in place.parents if folder.is_relative_to(config.root)}
    sources = [*places, *filter(Path.is_file, (folder / "conftest.py" for folder in above))]
    modules = _imported_modules(sources, [config.root, config.root / "src", *above])
    return Suite(project_name(config) or "tests", source_hash([*sources, *modules]))


def whole_places(config: Config) -> tuple[Path, ...]:
    """The files and folders of a project's tests, less the files of which it names single tests."""
    return tuple(_path(config, test) for test in config.tests if "::" not in test)


def project_name(config: Config) -> str | None:
    pyproject = config.root / "pyproject.toml"
    project = read_toml(pyproject).get("project") if config.tests and pyproject.is_file() else None
    name = project.get("name") if isinstance(project, dict) else None
    return name if isinstance(name, str) else None


def builtin_arguments(suite: Path, given: Sequence[str], installed: Collection[str], path: str) -> list[str]:
    """pytest runs in the suite's folder, so that a check's id is also the argument that selects it."""
    words = ["-c", str(suite / "pytest.ini"), "--rootdir", str(suite)]
    words += [f"--ignore={part}" for part in _parts_without_libraries(installed, path)]
    for before, word in zip(["", *given], given, strict=False):
        option, option_before = _WRITES_A_FILE.fullmatch(word), _WRITES_A_FILE.fullmatch(before)
        if option and option[2]:
            words.append(f"--{option[1]}={os.path.abspath(option[2])}")
        elif option_before and not option_before[2] and not word.startswith("-"):
            words.append(os.path.abspath(word))
        else:
            words.append(word)
    return words


def project_arguments(config: Config, given: Sequence[str]) -> list[str]:
    """A file or folder of the tests among the arguments narrows them; it does not add to them."""
    places = [_path(config, test) for test in config.tests]

    def names_tests(before: str, word: str) -> bool:
        is_value = before in ("-k", "-m", "-c", "-p", "--ignore", "--ignore-glob", "--deselect", "--cov")
        path = _path(config, word)
        return not is_value and os.path.exists(path) and any(map(path.is_relative_to, places))

    narrowed = any(map(names_tests, ["", *given], given))
    # In an old stack some module will not import, and the others still have an answer to give.
    options = ["--rootdir", str(config.root), "--continue-on-collection-errors"]
    return [*options, *(() if narrowed else config.tests), *given]


def _imported_modules(sources: Sequence[Path], roots: Sequence[Path]) -> set[Path]:
    """The modules and packages in `roots` that these files and folders import, at any remove."""
    modules: set[Path] = set()
    unread = list(sources)
    while unread:
        names = _imported_names(unread.pop())
        candidates = (root / f"{name}{ending}" for root in roots for name in names for ending in ("", ".py"))
        found = set(filter(os.path.exists, candidates)).difference(modules, sources)
        modules |= found
        unread += found
    return modules


def _imported_names(place: Path) -> set[str]:
    names = set()
    for file in source_files(place) if place.is_dir() else [place]:
        with suppress(OSError):
            for found in _IMPORT.findall(file.read_text(encoding="utf-8-sig", errors="replace")):
                names |= set(re.findall(r"(?:^|,)\s*(\w+)", "".join(found)))
    return names


def _path(config: Config, test: str) -> Path:
    return Path(os.path.abspath(config.root / test.partition("::")[0]))


def _parts_without_libraries(installed: Collection[str], path: str) -> list[str]:
    """They would only be skipped. A stack that holds nothing gets the skips, which say what it lacks."""
    has_llama = "llama-cpp-python" in installed or shutil.which("llama-finetune", path=path)
    parts = [] if has_llama else ["llama"]
    if "torch" in installed:
        return parts + [file for file, needs in NEEDS.items() if not set(needs) <= set(installed)]
    return sorted(file.name for file in SUITE.glob("test_*.py")) if "llama-cpp-python" in installed else parts
