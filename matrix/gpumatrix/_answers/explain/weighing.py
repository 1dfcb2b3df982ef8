"""From what a log says and where it ran to the findings, root cause first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

from pytest_gpumatrix._core.facts import Condition, known_issues

from .case import ASK_GPU, NEWEST_CARDS, Case
from .confirming import confirming_command
from .finding import Confidence, Finding
from .judges import JUDGES
from .knowledge import Reading, Wording
from .origin import origin_of
from .remedies import fill_in, fix_for
from .setting import Setting
from .sighting import Hit, Sighting

_WARNING = re.compile(r"warn|\bW\b|could not load dynamic library|failed to load image", re.IGNORECASE)
#: The program has found its own way round, on the GPU.
_RECOVERED = re.compile(r"falling back to (?!\W{0,3}cpu)", re.IGNORECASE)
_ASK_OS = "the OS (--os OS)"


def weigh(seen: Sighting, setting: Setting) -> list[Finding]:
    cases = []
    read: set[str] = set()
    for wording, hit in sorted(seen.hits.items(), key=lambda item: item[1].position):
        case = next(_cases(wording, hit, seen, setting), None)
        if case is None or case.quote in read:
            continue
        if case.reading.whole_line:
            read.add(case.quote)
        if case := _discounted(case, seen):
            cases.append(case)
    # The sort is stable: among equals, what the log says first has caused the rest.
    cases.sort(key=lambda case: (case.confidence == "possible", case.reading.role != "error"))
    if cases and cases[0].confidence != "possible":
        cases[1:] = [case for case in cases[1:] if _stands_alone(case)]
    best: dict[str, Case] = {}
    for case in cases:
        best.setdefault(case.reading.kind, case)
    return list(map(_finding, best.values()))


def _stands_alone(case: Case) -> bool:
    """Beside a root cause, its symptoms and mere guesses are noise."""
    return case.reading.role != "symptom" and case.confidence != "possible"


def _cases(wording: Wording, hit: Hit, seen: Sighting, setting: Setting) -> Iterator[Case]:
    clues = seen.clues | seen.programs | set(setting.packages)
    origin = origin_of(hit.excerpt, seen.programs, setting)
    for reading in wording.readings:
        if not clues.issuperset(reading.needs) or clues.intersection(reading.unless):
            continue
        evidence = (f"the wording's source: {hit.source}",)
        case: Case | None = Case(reading, "none", hit.excerpt, setting, clues, origin, evidence)
        case = case and _held_against_setting(case)
        if case and case.confidence != "none" and reading.judge:
            case = JUDGES[reading.judge](case)
        if case and case.confidence != "none":
            yield case


def _held_against_setting(case: Case) -> Case:
    reading, setting = case.reading, case.setting
    condition = _condition(reading)
    if reading.known_issue:
        issue = known_issues()[reading.known_issue]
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
            case = replace(case, confidence=reading.if_not)
            return _above_the_floor(case) if unmet.key == "cc" and _is_a_floor(reading) else case
        unknown += asks
    if not unknown:
        confidence = reading.confidence
    elif unknown == versions:
        confidence = reading.if_no_version or reading.if_unknown
    else:
        confidence = reading.if_unknown
    missing = [*unknown, reading.ask] if confidence != "certain" else []
    return replace(case, confidence=confidence, missing=tuple(filter(None, missing)))


def _is_a_floor(reading: Reading) -> bool:
    return reading.when.get("cc", "").startswith("<") and reading.if_not == "possible" and not reading.judge


def _above_the_floor(case: Case) -> Case:
    """The words are for older cards than this one, so their usual cause would be false here."""
    if case.setting.cc and case.setting.cc >= NEWEST_CARDS:
        cause = "{Package} refuses {card}, which is too new for this build's list of cards."
        return replace(case, confidence="likely").saying(cause=cause, fix="{install_kernels}")
    cause = "These words are for cards older than {card}, so the program may have run on another card."
    fix = f"Choose the card with CUDA_VISIBLE_DEVICES. If it is the only one: {case.reading.fix}"
    return case.saying(cause=cause, fix=fix)


def _condition(reading: Reading) -> Condition:
    return (
        known_issues()[reading.known_issue].condition
        if reading.known_issue
        else Condition.parse(reading.when)
    )


def _discounted(case: Case, seen: Sighting) -> Case | None:
    """A warning is not the cause of an error that has nothing to do with it."""
    if _RECOVERED.search(case.quote) and "Error:" not in case.quote:
        case = replace(case.saying(role="warning"), confidence="possible")
        case = case.citing("against it: the program says that it goes on in another way")
    if case.reading.role == "error" and _WARNING.search(case.quote) and "Error:" not in case.quote:
        confidence = "likely" if case.confidence == "certain" else case.confidence
        case = replace(case.saying(role="warning"), confidence=confidence)
    if (
        case.reading.role != "warning"
        or not seen.ends_in_unrelated_error
        or seen.last_error.strip() in case.quote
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
        kind=case.reading.kind,
        confidence=cast(Confidence, case.confidence),
        cause=fill_in(case.reading.cause, case),
        fix=fix_for(case),
        confirm=confirming_command(case),
        evidence=case.evidence,
        missing=missing,
        package=case.package,
        quote=case.quote,
    )
