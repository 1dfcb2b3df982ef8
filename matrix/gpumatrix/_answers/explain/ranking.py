"""From what a log says and where it ran to the findings, root cause first."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from .case import Case
from .certainty import confidence_of
from .conditions import held_against_refusal, held_against_setting
from .confirm_command import confirm_command
from .error_source import source_of
from .finding import Finding
from .matches import LogMatches, Match
from .phrases import Block
from .plain_text import squeeze
from .refusals import Refusal
from .rules import RULES
from .sentences import fill_in, fix_for
from .setting import Setting
from .wordings import BY_THE_LOG, BY_THE_WORDS, Meaning, refusal_meanings

_WARNING = re.compile(
    r"warn|(?<![^\s\[:])(?-i:W)[\s\]:]|could not load dynamic library|failed to load image", re.IGNORECASE
)
_FAILURE = re.compile(
    b"error|exception|fatal|assert|failed|cannotopen|loadlibrary|loadany|notlocate|notfound|cannotfind"
)
#: The program has found its own way round, on the GPU.
_RECOVERED = re.compile(
    r"fall(?:ing|s)? ?back to (?!\W{0,3}cpu|the cuda driver)"
    r"|using [^.]{1,40} instead|accepting|n't be a problem",
    re.IGNORECASE,
)
_IGNORE = "Ignore above"


def rank_findings(log: LogMatches, setting: Setting) -> list[Finding]:
    clues = log.clues | log.programs | set(setting.packages)
    cases = []
    for match, meanings in sorted(_matches(log, clues), key=lambda each: each[0].position):
        case = next(_cases(match, meanings, log, setting, clues), None)
        if case and (case := _discounted(case, log)):
            cases.append(case)
    # The sort is stable: among equals, what the log says first has caused the rest.
    cases.sort(key=_rank)
    readings = tuple(cases)
    if cases and cases[0].confidence != "possible":
        cases[1:] = [case for case in cases[1:] if _stands_alone(case)]
    best: dict[str, Case] = {}
    for case in cases:
        best.setdefault(case.meaning.kind, case)
    return [_finding(case, readings) for case in best.values()]


def _rank(case: Case) -> tuple[bool, bool, bool]:
    """A warning may be the cause of a symptom, unless it is a mere guess from its shape."""
    is_a_guess, role = case.confidence == "possible", case.meaning.role
    return is_a_guess, role != "error", is_a_guess and role == "warning" and bool(case.refusal)


def _matches(log: LogMatches, clues: Set[str]) -> Iterator[tuple[Match, Sequence[Meaning]]]:
    """A message is read by its shape only where no wording knows it, or where the shape says more."""
    known: dict[str, str] = {}  # the role of each phrase
    for wording, match in log.wordings.items():
        if meanings := [meaning for meaning in wording.meanings if meaning.fits(clues)]:
            known |= dict.fromkeys(wording.says, meanings[0].role)
            yield match, meanings
    for message, match in log.refusals.items():
        block = Block(message)
        roles = {role for phrase, role in known.items() if block.find(phrase)}
        refusal = match.refusal
        if refusal and _says_more(refusal, roles):
            words = squeeze(refusal.about or message)
            meanings = [each for each in refusal_meanings()[refusal.of] if each.fits(clues)]
            yield match, [each for each in meanings if any(squeeze(word) in words for word in each.about)]


def _says_more(refusal: Refusal, roles: Set[str]) -> bool:
    """`roles` are those of the wordings in the same message."""
    if refusal.of == "file":
        return "error" not in roles
    return not roles or (roles == {"symptom"} and refusal.floor is not None)


def _cases(
    match: Match, meanings: Sequence[Meaning], log: LogMatches, setting: Setting, clues: Set[str]
) -> Iterator[Case]:
    source = source_of(match.excerpt, log.programs, setting, match.refusal, match.author)
    others = [name for name in source.mentioned if name != "torch"]
    authors = {match.author} - {"torch", "triton"}  # these build and report for others
    guess = next(filter(None, (*others, *authors, source.project, match.author, *source.mentioned)), "")
    author = match.author or BY_THE_LOG
    for meaning in (
        replace(each, package=author) if each.package == BY_THE_WORDS else each for each in meanings
    ):
        case = Case(meaning, meaning.confidence, match.excerpt, setting, clues, source, (match.evidence,))
        is_open = not meaning.usually or (meaning.usually == "torch" and not case.may_be_torch_s)
        if is_open and (guess != "torch" or "{match_torch}" not in meaning.fix):
            case = case.saying(usually=guess)  # torch cannot have been built for another torch
        case = replace(case, refusal=match.refusal, known_to_fail=_speaker(match, meaning))
        case = held_against_refusal(case, match.refusal) if match.refusal else held_against_setting(case)
        ruled = RULES[meaning.rule](case) if case.confidence != "none" and meaning.rule else case
        if ruled and ruled.confidence != "none":
            yield ruled.unproven() if match.is_a_number else ruled


def _speaker(match: Match, meaning: Meaning) -> str:
    """Whose own words these are. A package that a clue from elsewhere in the log has chosen is a guess."""
    return meaning.package if not match.refusal and (meaning.known_issue or not meaning.needs) else ""


def _stands_alone(case: Case) -> bool:
    """Beside a root cause, its symptoms, mere guesses and notices in unknown words are noise."""
    is_a_notice = case.refusal is not None and case.meaning.role != "error"
    return case.meaning.role != "symptom" and case.confidence != "possible" and not is_a_notice


def _discounted(case: Case, log: LogMatches) -> Case | None:
    """A warning is not the cause of an error that has nothing to do with it."""
    is_raised = "Error:" in case.quote
    if (_RECOVERED.search(case.quote) or _IGNORE in case.quote + case.excerpt.after[:200]) and not is_raised:
        case = replace(case.saying(role="warning"), confidence="possible")
        case = case.citing("against it: the program says that it goes on in another way")
    is_a_notice = _WARNING.search(case.quote) or (case.refusal and not _FAILURE.search(squeeze(case.quote)))
    if case.meaning.role == "error" and is_a_notice and not is_raised:
        case = case.saying(role="warning").unproven()
    if (
        case.meaning.role != "warning"
        or not log.ends_in_unrelated_error
        or log.last_error.strip() in case.quote
    ):
        return case
    if case.confidence != "proven":
        return None
    case = replace(case, confidence="possible")
    return case.citing("against it: this is a warning, and the log ends in an error of another kind")


def _finding(case: Case, readings: Sequence[Case]) -> Finding:
    confidence, missing = confidence_of(case, readings)
    return Finding(
        kind=case.meaning.kind,
        confidence=confidence,
        cause=fill_in(case.meaning.cause, case),
        fix=fix_for(case),
        confirm=confirm_command(case),
        evidence=case.evidence,
        missing=missing,
        package=case.package,
        quote=case.quote,
    )
