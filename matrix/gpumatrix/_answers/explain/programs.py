"""The libraries and programs that a log can come from: each library entry, and data/programs.json."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from pytest_gpumatrix._core.facts import Library, libraries

from .wordings import load


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    entry: Library | None = None
    signs: Sequence[str] = ()  # words in lower case that only its own messages and paths hold
    inside: Sequence[str] = ()  # programs that ship their own build of it
    without_torch: bool = False  # it runs without torch, so torch is never the cause of its errors
    without_python: bool = False  # so neither `doctor` nor `advise` can look at it
    fixes: Mapping[str, str] = field(default_factory=dict)  # in place of the general ones

    @property
    def holds_kernels(self) -> bool:
        return self.entry.gpu_code != "none" if self.entry else bool(self.signs)

    @property
    def distributions(self) -> Sequence[str]:
        return self.entry.distributions if self.entry else (self.name,)


@cache
def programs() -> dict[str, Program]:
    described = load("programs.json")
    found = {name: Program(name, **fields) for name, fields in described.items()}
    for name, entry in libraries().items():
        fields = described.get(name, {})
        signs = (*fields.get("signs", ()), *_signs_of(entry))
        found[name] = Program(name, entry, **{**fields, "signs": signs})
    return found


def program_named(name: str) -> Program:
    return programs().get(name) or Program(name)


@cache
def program_of_module(module: str) -> Program | None:
    """The owner of a folder in site-packages, or of a binary beside it such as `flash_attn_2_cuda`."""
    entries = ((program, program.entry.module) for program in programs().values() if program.entry)
    return next((each for each, own in entries if module == own or module.startswith(f"{own}_2")), None)


def _signs_of(entry: Library) -> tuple[str, ...]:
    """Nearly every log names torch and the libraries that it pins, so there the name is no sign."""
    if entry.name == "torch" or entry.gpu_code == "none" or entry.part_of:
        return ()
    return (entry.module.lower(),)
