"""From what a log says and where it ran to the findings, root cause first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from pytest_gpumatrix._core.facts import Condition, known_issues

from .case import ASK_GPU, NEWEST_CARDS, Case
from .confirm_command import confirm_command
from .error_source import source_of
from .finding import Confidence, Finding
from .matches import Hit, LogMatches
from .rules import RULES
from .sentences import fill_in, fix_for
from .setting import Setting
from .wordings import Meaning, Wording

_WARNING = re.compile(r"warn|\bW\b|could not load dynamic library|failed to load image", re.IGNORECASE)
#: The program has found its own way round, on the GPU.
_RECOVERED = re.compile(r"falling back to (?!\W{0,3}cpu)", re.IGNORECASE)
_ASK_OS = "the OS (--os OS)"


def rank_findings(log: LogMatches, setting: Setting) -> list[Finding]:
    cases = []
    read: set[str] = set()
    for wording, hit in sorted(log.hits.items(), key=lambda item: item[1].position):
        case = next(_cases(wording, hit, log, setting), None)
        if case is None or case.quote in read:
            continue
        if case.meaning.whole_line:
            read.add(case.quote)
        if case := _discounted(case, log):
            cases.append(case)
    # The sort is stable: among equals, what the log says first has caused the rest.
    cases.sort(key=lambda case: (case.confidence == "possible", case.meaning.role != "error"))
    if cases and cases[0].confidence != "possible":
        cases[1:] = [case for case in cases[1:] if _stands_alone(case)]
    best: dict[str, Case] = {}
    for case in cases:
        best.setdefault(case.meaning.kind, case)
    return list(map(_finding, best.values()))


def _stands_alone(case: Case) -> bool:
    """Beside a root cause, its symptoms and mere guesses are noise."""
    return case.meaning.role != "symptom" and case.confidence != "possible"


def _cases(wording: Wording, hit: Hit, log: LogMatches, setting: Setting) -> Iterator[Case]:
    clues = log.clues | log.programs | set(setting.packages)
    source = source_of(hit.excerpt, log.programs, setting)
    for meaning in wording.meanings:
        if not clues.issuperset(meaning.needs) or clues.intersection(meaning.unless):
            continue
        evidence = (f"the wording's source: {hit.source}",)
        case: Case | None = Case(meaning, "none", hit.excerpt, setting, clues, source, evidence)
        case = case and _held_against_setting(case)
        if case and case.confidence != "none" and meaning.rule:
            case = RULES[meaning.rule](case)
        if case and case.confidence != "none":
            yield case


def _held_against_setting(case: Case) -> Case:
    meaning, setting = case.meaning, case.setting
    condition = _condition(meaning)
    if meaning.known_issue:
        issue = known_issues()[meaning.known_issue]
        case = case.citing(f"known issue: {issue.title} ({issue.link})")
    hardware = {
        "cc": [] if setting.cc else [ASK_GPU],
        "os": [] if setting.os else [_ASK_OS],
        "prefetch": [] if setting.can_prefetch is not None else [ASK_GPU if setting.os else _ASK_OS],
    }
    versions = [
        f"the version of {package.name} (--package {package.name}==V)"
        for package in condition.packages
        if package.name not in setting.packages
    ]
    unknown: list[str] = []
    for unmet in condition.unmet(setting.situation):
        asks = hardware.get(unmet.key, versions)
        if not asks:
            case = case.citing(f"against it: this is known for {unmet.needed}, and here is {unmet.found}")
            case = replace(case, confidence=meaning.if_not)
            return _above_the_floor(case) if unmet.key == "cc" and _is_a_floor(meaning) else case
        unknown += asks
    if not unknown:
        confidence = meaning.confidence
    elif unknown == versions:
        confidence = meaning.if_no_version or meaning.if_unknown
    else:
        confidence = meaning.if_unknown
    missing = [*unknown, meaning.ask] if confidence != "certain" else []
    return replace(case, confidence=confidence, missing=tuple(filter(None, missing)))


def _is_a_floor(meaning: Meaning) -> bool:
    return meaning.when.get("cc", "").startswith("<") and meaning.if_not == "possible" and not meaning.rule


def _above_the_floor(case: Case) -> Case:
    """The words are for older cards than this one, so their usual cause would be false here."""
    if case.setting.cc and case.setting.cc >= NEWEST_CARDS:
        cause = "{Package} refuses {card}, which is too new for this build's list of cards."
        return replace(case, confidence="likely").saying(cause=cause, fix="{install_kernels}")
    cause = "These words are for cards older than {card}, so the program may have run on another card."
    fix = f"Choose the card with CUDA_VISIBLE_DEVICES. If it is the only one: {case.meaning.fix}"
    return case.saying(cause=cause, fix=fix)


def _condition(meaning: Meaning) -> Condition:
    return (
        known_issues()[meaning.known_issue].condition
        if meaning.known_issue
        else Condition.parse(meaning.when)
    )


def _discounted(case: Case, log: LogMatches) -> Case | None:
    """A warning is not the cause of an error that has nothing to do with it."""
    if _RECOVERED.search(case.quote) and "Error:" not in case.quote:
        case = replace(case.saying(role="warning"), confidence="possible")
        case = case.citing("against it: the program says that it goes on in another way")
    if case.meaning.role == "error" and _WARNING.search(case.quote) and "Error:" not in case.quote:
        confidence = "likely" if case.confidence == "certain" else case.confidence
        case = replace(case.saying(role="warning"), confidence=confidence)
    if (
        case.meaning.role != "warning"
        or not log.ends_in_unrelated_error
        or log.last_error.strip() in case.quote
    ):
        return case
    if case.confidence != "certain":
        return None
    case = replace(case, confidence="possible")
    return case.citing("against it: this is a warning, and the log ends in an error of another kind")


def _finding(case: Case) -> Finding:
    missing = case.missing
    if case.confidence == "possible" and not missing:
        missing = ("the whole log, and the output of `gpumatrix doctor --markdown`",)
    return Finding(
        kind=case.meaning.kind,
        confidence=cast(Confidence, case.confidence),
        cause=fill_in(case.meaning.cause, case),
        fix=fix_for(case),
        confirm=confirm_command(case),
        evidence=case.evidence,
        missing=missing,
        package=case.package,
        quote=case.quote,
    )
