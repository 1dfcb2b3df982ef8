"""The id that stands in a record for a feature's checks in a file that was not collected whole."""

from __future__ import annotations


def stand_in_id(file: str, feature: str, *, gpu: bool) -> str:
    return f"{file}::*[{'gpu' if gpu else 'cpu'}-{feature}]"


def is_stand_in(check: str) -> bool:
    return check.partition("::")[2].startswith("*[")
