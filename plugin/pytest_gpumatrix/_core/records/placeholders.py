"""How records and tables speak of checks that were not collected."""

from __future__ import annotations

#: In `Run.uncollected`: the file may hold checks of any feature.
ANY_FEATURE = "*"


def placeholder_id(file: str, feature: str, *, gpu: bool) -> str:
    """Takes the place of a feature's checks in a file that was not collected whole."""
    return f"{file}::*[{'gpu' if gpu else 'cpu'}-{feature}]"


def is_placeholder(check: str) -> bool:
    return check.partition("::")[2].startswith("*[")


def file_of(check: str) -> str:
    return check.partition("::")[0]


def holds(collector: str, check: str) -> bool:
    """Whether a check or file lies in this folder, file or class. A conftest.py stands for its folder."""
    folder, _, name = collector.rpartition("/")
    if name in ("conftest.py", "__init__.py"):
        collector = folder
    return collector in ("", ".", check) or check.startswith((f"{collector}::", f"{collector}/"))
