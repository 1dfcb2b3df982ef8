"""The compilers' answers, as JSON and as a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pytest_gpumatrix._core import CAPABILITIES, Capability

from .asking import Answers


def as_json(columns: Sequence[Answers]) -> dict[str, object]:
    def cell(column: Answers, cc: Capability) -> dict[str, object]:
        if attempt := column.attempts.get(cc):
            return {"arch": cc.arch, "builds": attempt.accepted, "message": attempt.message}
        return {"arch": cc.arch, "builds": None, "message": column.faults[cc]}

    toolkits = [
        {
            "cuda": column.compiler.toolkit,
            "compiler": column.compiler.name,
            "targets": {cc.sm: cell(column, cc) for cc in CAPABILITIES},
        }
        for column in columns
    ]
    return {"toolkits": toolkits}


def as_table(columns: Sequence[Answers]) -> Iterator[str]:
    def line(first: str, cells: Sequence[str]) -> str:
        return (f"{first:19}" + "".join(f"{cell:9}" for cell in cells)).rstrip()

    yield line("CUDA", [column.compiler.toolkit for column in columns])
    yield line("", [column.compiler.name for column in columns])
    for cc in CAPABILITIES:
        attempts = [column.attempts.get(cc) for column in columns]
        yield line(
            f"{cc.arch:10}{cc.sm}", [("yes" if a.accepted else "no") if a else "unknown" for a in attempts]
        )
