"""The toolkit table: which compilers build for which capabilities. It fills no GPU cell."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.records import Compile

from .vocabulary import version_order


@dataclass(frozen=True)
class ToolkitRow:
    toolkit: str
    compiler: str
    attempts: dict[Capability, Compile]  # the newest for each capability


def toolkit_rows(compiles: Iterable[Compile]) -> list[ToolkitRow]:
    """`compiles` come oldest first; the rows go oldest toolkit first."""
    found: dict[tuple[str, str], dict[Capability, Compile]] = {}
    for attempt in compiles:
        found.setdefault((attempt.toolkit, attempt.compiler), {})[Capability.parse(attempt.cc)] = attempt
    order = sorted(found, key=lambda key: (version_order(key[0]), key[1]))
    return [ToolkitRow(*key, dict(sorted(found[key].items()))) for key in order]
