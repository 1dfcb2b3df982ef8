"""A finding in the making: one meaning of some words of a log, and all that is known around them."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass, replace

from pytest_gpumatrix._core import Capability

from .error_source import ErrorSource
from .phrases import Excerpt
from .programs import Program, program_named
from .refusals import Refusal
from .setting import Setting
from .wordings import BY_THE_LOG, Meaning, defaults_of

ASK_GPU = "the card (--gpu NAME)"
#: From here on, a card that a library refuses is more likely too new for it than too old.
NEWEST_CARDS = Capability(10, 0)


@dataclass(frozen=True)
class Case:
    meaning: Meaning
    confidence: str  # in the kind alone. certainty.py gives the finding's
    excerpt: Excerpt
    setting: Setting
    clues: Set[str]
    source: ErrorSource
    evidence: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    target: Capability | None = None  # what a compiler was asked to build for
    refusal: Refusal | None = None  # where the words were read by their shape
    known_to_fail: str = ""  # the package whose own wording this is, or whose build cannot serve the card

    @property
    def quote(self) -> str:
        return self.excerpt.lines

    @property
    def at_fault(self) -> Program | None:
        """None where the cause lies in the card or the machine, or the log does not tell."""
        name, basis = self.meaning.package, self.source.basis
        if name == BY_THE_LOG:
            name = self.meaning.usually if basis == "assumed" else self.source.program.name
        elif name and self.source.program.name in program_named(name).inside:
            name = self.source.program.name
        return program_named(name) if name else None

    @property
    def may_be_torch_s(self) -> bool:
        """Many programs without Python print CUDA's errors too."""
        return bool(self.setting.python) or not {"python", "torch"}.isdisjoint(self.clues)

    @property
    def is_only_a_project(self) -> bool:
        return self.meaning.package == BY_THE_LOG and self.meaning.usually == self.source.project != ""

    @property
    def package(self) -> str | None:
        """The one at fault, under the name that it was installed by."""
        program = self.at_fault
        installed = (
            name for name in (program.distributions if program else ()) if name in self.setting.packages
        )
        return next(installed, program.name) if program else None

    def citing(self, evidence: str) -> Case:
        return replace(self, evidence=(*self.evidence, evidence))

    def proven_of(self, package: str) -> Case:
        """A fact about this package's build settles both the kind and whose fault it is."""
        return replace(self, confidence="proven", known_to_fail=package)

    def unproven(self) -> Case:
        return replace(self, confidence="likely") if self.confidence == "proven" else self

    def asking(self, fact: str) -> Case:
        return replace(self, missing=(*self.missing, fact))

    def saying(self, **fields: str) -> Case:
        return replace(self, meaning=replace(self.meaning, **fields))  # type: ignore[arg-type]

    def as_kind(self, kind: str) -> Case:
        return self if kind == self.meaning.kind else self.saying(**defaults_of(kind))
