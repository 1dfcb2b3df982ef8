"""The one place where a finding becomes `certain`: its kind is proven, and so is its package."""

from __future__ import annotations

from collections.abc import Sequence

from .case import Case
from .finding import Confidence
from .plain_text import squeeze
from .wordings import kinds, refusal_meanings


def confidence_of(case: Case, cases: Sequence[Case]) -> tuple[Confidence, tuple[str, ...]]:
    """With the facts that would raise it. `cases` are all the readings of the log."""
    if case.confidence == "possible":
        return "possible", case.missing or ("the whole log, and the output of `gpumatrix doctor --markdown`",)
    if case.confidence != "proven" or _kinds_of_its_words(case, cases) != {case.meaning.kind}:
        return "likely", case.missing
    if not _is_package_shown(case):
        return "likely", (*case.missing, "the traceback or the build's output above the error")
    return "certain", ()


def _kinds_of_its_words(case: Case, cases: Sequence[Case]) -> set[str]:
    if case.refusal and case.refusal.of == "card":
        return _kinds_of_subjects(case.refusal.statement)
    return {each.meaning.kind for each in cases if each.quote == case.quote and each.confidence != "possible"}


def _kinds_of_subjects(statement: str) -> set[str]:
    """Each word counts once, for `bfloat16` holds `float16`."""
    words, found = squeeze(statement), set()
    for meaning in refusal_meanings()["card"]:
        for word in map(squeeze, meaning.about):
            if word and word in words:
                words = words.replace(word, b" ")
                found.add(meaning.kind)
    return found


def _is_package_shown(case: Case) -> bool:
    program = case.at_fault
    if program is None:
        return not kinds()[case.meaning.kind].get("package") and not case.meaning.package
    return program.name in (case.known_to_fail, case.source.origin)
