"""How records and tables speak of checks that were not collected."""

from __future__ import annotations

#: In `Run.uncollected`: the file may hold checks of any feature.
ANY_FEATURE = "*"


def stand_in_id(file: str, feature: str, *, gpu: bool) -> str:
    """Stands for a feature's checks in a file that was not collected whole."""
    return f"{file}::*[{'gpu' if gpu else 'cpu'}-{feature}]"


def is_stand_in(check: str) -> bool:
    return check.partition("::")[2].startswith("*[")


def holds(collector: str, check: str) -> bool:
    """Whether a check or file lies in this folder, file or class. A conftest.py stands for its folder."""
    folder, _, name = collector.rpartition("/")
    if name in ("conftest.py", "__init__.py"):
        collector = folder
    return collector in ("", ".", check) or check.startswith((f"{collector}::", f"{collector}/"))
