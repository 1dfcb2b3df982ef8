"""Finds the config for a pytest that no runner has started."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from ..facts import words
from ..records import GroupBy, Rule
from .package import Project, parse_toml, read_project
from .rows import read_group_by, read_rules


class ProjectConfig(NamedTuple):
    folder: Path
    tests: tuple[Path, ...]
    rules: tuple[Rule, ...]
    group_by: GroupBy
    project: Project


def find_project_config(start: Path) -> ProjectConfig | None:
    """The nearest from this folder upwards, within its project. Raises ValueError, naming the file."""
    for folder in (start, *start.parents):
        for file in (folder / "gpumatrix.toml", folder / "pyproject.toml"):
            try:
                if (settings := _settings(file)) is not None:
                    named = words("tests", settings.get("tests") or [])
                    tests = tuple(folder / test.replace("\\", "/").partition("::")[0] for test in named)
                    rows = read_rules(settings), read_group_by(settings)
                    return ProjectConfig(folder, tests, *rows, read_project(settings, folder))
            except (OSError, ValueError, RecursionError) as error:
                raise ValueError(f"{file}: {error}") from None
        if (folder / ".git").exists() or (folder / "pyproject.toml").exists():
            break
    return None


def _settings(file: Path) -> dict[str, Any] | None:
    if not file.is_file():
        return None
    content = file.read_bytes()
    text = content.decode(json.detect_encoding(content), errors="replace")
    is_shared = file.name == "pyproject.toml"
    if is_shared and "gpumatrix" not in text:
        return None
    document = parse_toml(content)
    tools = document.get("tool")
    own = tools.get("gpumatrix") if isinstance(tools, dict) else None
    return own if isinstance(own, dict) else None if is_shared else document
