"""Holds the meaning of some words against the card, the OS and the versions."""

from __future__ import annotations

import re
from dataclasses import replace

from pytest_gpumatrix._core.facts import Condition, in_range, known_issues, libraries

from .case import ASK_GPU, NEWEST_CARDS, Case
from .programs import program_of
from .refusals import Refusal
from .setting import Setting
from .wordings import Meaning

_ASK_OS = "the OS (--os OS)"


def held_against_setting(case: Case) -> Case:
    meaning, setting = case.meaning, case.setting
    if meaning.floor:
        return _held_against_floor(case)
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
    missing = [*unknown, meaning.ask] if confidence != "proven" else []
    return replace(case, confidence=confidence, missing=tuple(filter(None, missing)))


def _held_against_floor(case: Case) -> Case:
    """What a library needs of the card is written once, for `audit` and for this command."""
    meaning, setting = case.meaning, case.setting
    library = libraries()[meaning.package]
    floor = next(floor for floor in library.floors if floor.feature == meaning.floor)
    case = case.saying(cause=f"{floor.why}.", fix=f"Use {floor.instead}.").citing(floor.source)
    version = setting.version_of(library.distributions)
    if version and not in_range(version, floor.versions):
        return replace(case, confidence=meaning.if_not)
    if setting.cc is None:
        return replace(case, confidence=meaning.if_unknown).asking(ASK_GPU)
    return case if any(floor.needs.unmet(setting.situation)) else replace(case, confidence=meaning.if_not)


def held_against_refusal(case: Case, refusal: Refusal) -> Case:
    """A refusal of the card or of a version states its own condition."""
    if refusal.of == "card":
        return _refused_card(case, refusal)
    case, quote = held_against_setting(case), case.quote.lower()
    is_a_notice = "warn" in quote or (refusal.of == "part" and not re.search("error|exception|fatal", quote))
    is_optional = refusal.of in ("part", "version") and case.meaning.role != "warning"
    if is_a_notice and is_optional and case.confidence != "none":
        case = replace(case, confidence="possible")
    return _refused_version(case, refusal) if refusal.of == "version" else case


def _refused_card(case: Case, refusal: Refusal) -> Case:
    if refusal.found and refusal.found != case.setting.cc:
        case = replace(case, setting=Setting(refusal.found).over(case.setting))
    cc, floor, what = case.setting.cc, refusal.floor, case.meaning.subject
    if cc is None:
        case = case.asking(ASK_GPU)
    if cc and cc >= (floor or NEWEST_CARDS):
        return _above_the_floor(replace(case, confidence="possible"))
    if floor is None:
        return case.saying(cause=f"{{Package}} does not offer {what} on {{card}}.")
    case = case.saying(cause=f"{{Package}} needs compute capability {floor} for {what}, and {{is_older}}.")
    return replace(case, confidence="proven") if cc else case


def _refused_version(case: Case, refusal: Refusal) -> Case:
    """The one to change is the refused package, or the library that refuses torch or CUDA."""
    name, source = program_of(refusal.package).name, case.source
    asker = source.caller or (source.program if source.basis != "assumed" else None)
    who = asker.name if asker and asker.name != name else "A library"
    need = refusal.needed or f"another version of {name}"
    case = case.saying(cause=f"{who} needs {need}, which is not what it found.")
    if case.meaning.kind != "library-version-conflict":
        return case
    if name in ("torch", "cuda"):
        return case.saying(package=asker.name if asker else "torch" if name == "torch" else "")
    return case.saying(package=asker.name if asker and program_of(name).part_of else name)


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
    if meaning.known_issue:
        return known_issues()[meaning.known_issue].condition
    return Condition.parse(meaning.when)
