"""What pytest is to run: the built-in suite, or a project's own tests."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from pytest_gpumatrix._core import records
from pytest_gpumatrix._core.records import Suite

from ..._base.config import Config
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
_WRITES_A_FILE = re.compile(r"--(junit-?xml|basetemp|log-file|debug)(?:=(.+))?")


def describe_suite(config: Config) -> Suite:
    if not config.tests:
        return records.describe_built_in_suite(SUITE)
    places = [_path(config, test) for test in config.tests]
    return records.describe_suite(config.root, places, config.owner.name)


def whole_places(config: Config) -> tuple[Path, ...]:
    """The files and folders of a project's tests, less the files of which it names single tests."""
    return tuple(_path(config, test) for test in config.tests if "::" not in test)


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


def _path(config: Config, test: str) -> Path:
    return Path(os.path.abspath(config.root / test.partition("::")[0]))


def _parts_without_libraries(installed: Collection[str], path: str) -> list[str]:
    """They would only be skipped. A stack that holds nothing gets the skips, which say what it lacks."""
    has_llama = "llama-cpp-python" in installed or shutil.which("llama-finetune", path=path)
    parts = [] if has_llama else ["llama"]
    if "torch" in installed:
        return parts + [file for file, needs in NEEDS.items() if not set(needs) <= set(installed)]
    return sorted(file.name for file in SUITE.glob("test_*.py")) if "llama-cpp-python" in installed else parts
