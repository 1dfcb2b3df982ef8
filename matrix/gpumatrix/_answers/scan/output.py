"""A scan as JSON and as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import driver_floor

from ..._base import for_terminal
from ..._binaries import Target
from .judgement import Judgement, Question, worst


def as_json(target: Target, judgements: Sequence[Judgement], question: Question | None) -> dict[str, Any]:
    libraries: dict[str, dict[str, Any]] = {}
    for path, code in target.libraries.items():
        libraries[path] = {"cubin": code.count(ptx=False), "ptx": code.count(ptx=True)}
        if question:
            libraries[path]["runs"] = code.runs(question.cc, question.driver)
    entry: dict[str, Any] = {"name": target.name, "libraries": libraries}
    if target.wheel:
        entry["wheel"] = target.wheel
    if question:
        entry["runs"] = worst(judgements)
        entry["packages"] = [
            {
                "name": j.package.name,
                "version": j.package.version,
                "library": j.library,
                "runs": j.runs,
                "reason": j.reason,
            }
            for j in judgements
        ]
    return entry


def as_lines(
    target: Target, judgements: Sequence[Judgement], question: Question | None, card: str, system: str
) -> Iterator[str]:
    yield f"{target.name} ({target.wheel})" if target.wheel else target.name
    if not target.libraries:
        yield "  no GPU code"
    for path, code in target.libraries.items():
        yield f"  {path}: {code.runs(question.cc, question.driver)}" if question else f"  {path}"
        for kind, counts in (("cubin", code.count(ptx=False)), ("PTX", code.count(ptx=True))):
            yield f"    {kind:6}{', '.join(f'{sm} x{count}' for sm, count in counts.items()) or 'none'}"
    if not question or not judgements:
        return
    yield f"  On {_card_in_words(card, question.cc)}:"
    for each in judgements:
        package = " ".join(filter(None, (each.package.name, each.package.version)))
        verdict = (each.runs or "it depends") + ("" if each.decides else " (only a note)")
        yield f"    {package}: {verdict} - {each.reason}"
    if question.driver and target.torch_cuda and target.torch_cuda != "cpu":
        needed = driver_floor(target.torch_cuda, system)
        if needed.met_by(question.driver) is False:
            yield f"    Whatever the kernels, CUDA {target.torch_cuda} needs {needed}."


def single_line(line: str) -> str:
    """A file's name must not be able to forge a verdict's line."""
    return for_terminal(line.replace("\n", "\\n"))


def _card_in_words(name: str, cc: Capability) -> str:
    return name if name.endswith(str(cc)) else f"{name} ({cc.arch} {cc})"
