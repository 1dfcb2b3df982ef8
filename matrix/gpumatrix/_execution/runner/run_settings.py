"""What can change a job's results besides its stack and its suite: variables, and pytest's options."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_gpumatrix._core.records import source_hash

from ..._base.config import Config
from ..stacks import Environment, digest

#: These choose which tests run, or how they are shown. Any other option may change a result.
_NEUTRAL_FLAGS = re.compile(
    r"-[xvqsl]+|-r\w+|--(exitfirst|verbose|quiet|showlocals|no-header|disable-warnings|lf|last-failed|ff"
    r"|failed-first|nf|new-first|sw|stepwise|cache-clear|gpumatrix-require-gpu)"
)
_NEUTRAL_OPTIONS = re.compile(
    r"(?:-[xvqsl]*[kmn]|--(?:maxfail|deselect|ignore|ignore-glob|tb|color|capture|durations|junit-?xml"
    r"|basetemp|log-file|numprocesses)(?:=|$))(.*)",
    re.DOTALL,
)


def hash_settings(environment: Environment, arguments: Sequence[str], config: Config) -> dict[str, str]:
    """Variables count as the config writes them, so that no value behind `${NAME}` reaches a record."""
    settings, environ = {}, environment.environ()
    modules = _modules_on_path(environ.get("PYTHONPATH", ""), environment, config) if config.tests else []
    if environment.variables or modules:
        settings["env"] = digest(environment.variables, modules)
    added = _words(environ.get("PYTEST_ADDOPTS", "")) if config.tests else []
    if options := [*_options([*added, *arguments], config.root), *map(repr, config.rules)]:
        settings["options"] = digest(options)
    return settings


def _modules_on_path(path: str, environment: Environment, config: Config) -> list[str]:
    """The project's own folders there, and any that the stack names. The root is the suite's to cover."""
    folders = (Path(os.path.abspath(config.root / entry)) for entry in path.split(os.pathsep) if entry)
    named = "PYTHONPATH" in environment.variables
    return [
        source_hash([folder])
        for folder in folders
        if not config.root.is_relative_to(folder) and (named or folder.is_relative_to(config.root))
    ]


def _words(line: str) -> list[str]:
    with suppress(ValueError):  # pytest will refuse it, and say why
        return shlex.split(line)
    return [line]


def _options(arguments: Sequence[str], root: Path) -> Iterator[str]:
    words = iter(arguments)
    may_be_a_value = False  # as the folder in `--model-dir small`
    for word in words:
        is_setting = False
        if option := _NEUTRAL_OPTIONS.fullmatch(word):
            if not option[1]:
                next(words, None)
        elif word == "-c":
            yield source_hash([root / next(words, "")])
        elif not _NEUTRAL_FLAGS.fullmatch(word) and (may_be_a_value or not _names_tests(word, root)):
            is_setting = True
            yield word
        may_be_a_value = is_setting and word.startswith("-") and "=" not in word


def _names_tests(word: str, root: Path) -> bool:
    return not word.startswith("-") and ("::" in word or word.endswith(".py") or os.path.isdir(root / word))
