"""Keeps the page small where its data repeats itself."""

from __future__ import annotations

from ..details import to_json


class Numbering:
    """Lists each distinct JSON value once, and gives its position."""

    def __init__(self) -> None:
        self.values: list[object] = []
        self._positions: dict[str, int] = {}

    def __getitem__(self, value: object) -> int:
        position = self._positions.setdefault(to_json(value), len(self.values))
        if position == len(self.values):
            self.values.append(value)
        return position
