"""Words the fix of each obstacle, and what it takes to be rid of all that block a card."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pytest_gpumatrix._core.facts import library_of

from ...._base import RunError, remembered
from ...._base.config import requirement_name
from ...._compat import indexes_of
from ..resolving import Unsatisfiable
from ..verdicts import PackageVerdict, Target
from .candidates import WITH_TORCH
from .search import Change, Setup, as_lines

_PLATFORM_NAMES = {"linux": "linux", "windows": "win32"}
_MOST_STEPS = 6


class WithFixes(NamedTuple):
    findings: dict[str, PackageVerdict]
    #: Where several packages block the card: the changes that remove all of these obstacles at once.
    together: str = ""


def with_fixes(situation: Setup) -> dict[Target, WithFixes]:
    """Searches are kept for the day, since a gate meets the same obstacles on every commit."""
    findings = {target: situation.findings(target) for target in situation.targets}
    searched: list[dict[str, Any]] = [{} for _ in findings]
    is_worth_a_search = any(
        _in_the_way(each, "blocked") or _in_the_way(each, "limited") for each in findings.values()
    )
    if is_worth_a_search and not situation.resolution.failure:
        question = (situation.wanted, situation.platform, situation.resolution.sources, findings)
        try:
            searched = remembered("fixes", (question, str(datetime.date.today())), lambda: _search(situation))
        except RunError as error:
            situation.resolver.progress(f"no fix can be tried: {error}")
    return {
        target: WithFixes(_worded(situation, findings[target], found.get("fixes")), found.get("together", ""))
        for target, found in zip(findings, searched)
    }


def _in_the_way(findings: Mapping[str, PackageVerdict], verdict: str) -> list[str]:
    """torch first, since its build decides most of the others."""
    names = (name for name, each in findings.items() if each.verdict == verdict and not each.follows_torch)
    return sorted(names, key=lambda name: name != "torch")


def _search(situation: Setup) -> list[dict[str, Any]]:
    findings = {target: situation.findings(target) for target in situation.targets}
    fixes: dict[Target, dict[str, object]] = {target: {} for target in findings}
    changes: dict[str, list[Change]] = {}
    for name in situation.contents:
        hindered = [t for t, each in findings.items() if _may_be_fixed(each[name])]
        changes[name] = list(situation.changes_of(name, hindered)) if hindered else []
        for change in changes[name]:
            words = " ".join(
                [_pin_words(change.pins), *_remarks(situation, change.pins, change.after, change.harms)]
            )
            for target in change.helps:
                fixes[target][name] = words, change.pins
    crowded = [target for target, each in findings.items() if len(_in_the_way(each, "blocked")) > 1]
    together = dict(_together(situation, situation, crowded, _Steps({}, ()), changes))
    return [{"fixes": fixes[target], "together": together.get(target, "")} for target in findings]


def _may_be_fixed(finding: PackageVerdict) -> bool:
    return (
        finding.verdict != "clear"
        and finding.remedy in ("release", "neighbours", "either")
        and not finding.follows_torch
    )


class _Steps(NamedTuple):
    pins: dict[str, str]
    left_out: tuple[str, ...]
    taken: int = 0


def _together(
    first: Setup, now: Setup, targets: Sequence[Target], steps: _Steps, known: Mapping[str, list[Change]]
) -> Iterator[tuple[Target, str]]:
    """Fixes one package after another, and leaves out one that no release helps. `known` spares a search."""
    groups: dict[str, list[Target]] = {}
    for target in targets:
        groups.setdefault(next(iter(_in_the_way(now.findings(target), "blocked")), ""), []).append(target)
    for target in groups.pop("", []):
        words = [_pin_words(steps.pins)] if steps.pins else []
        words += [f"Leave out {', '.join(steps.left_out)}."] if steps.left_out else []
        yield target, " ".join([*words, *_remarks(first, steps.pins, now, [])])
    for name, group in groups.items() if steps.taken < _MOST_STEPS else ():
        left = list(group)
        fixable = [target for target in group if _may_be_fixed(now.findings(target)[name])]
        searched = replace(now, targets=group).changes_of(name, fixable) if fixable else ()
        for change in known.get(name, searched):
            fixed = [target for target in left if target in change.helps]
            left = [target for target in left if target not in fixed]
            further = _Steps(steps.pins | change.pins, steps.left_out, steps.taken + 1)
            yield from _together(first, change.after, fixed, further, {})
        if left and (after := _without(now, name)):
            yield from _together(
                first, after, left, _Steps(steps.pins, (*steps.left_out, name), steps.taken + 1), {}
            )


def _without(situation: Setup, name: str) -> Setup | None:
    try:
        return situation.without(name) if name != "torch" else None
    except Unsatisfiable:
        return None


def _pin_words(pins: Mapping[str, str]) -> str:
    indexes = "".join(f" (with --extra-index-url {index})" for index in indexes_of(pins))
    return f"Pin {as_lines(pins)}{indexes}."


def _remarks(before: Setup, pins: Mapping[str, str], after: Setup, harms: list[Target]) -> Iterator[str]:
    if "torch" in pins and any(map(WITH_TORCH.fullmatch, before.pinned)):
        yield "Drop the pins of Triton and NVIDIA's libraries, since torch brings its own."
    if before.wanted.is_locked:
        yield "Then lock again."
    if after.resolution.without_torch_index:
        yield "This resolves against the catalogue; PyTorch's index gave no answer."
    else:
        yield "This resolves."
    if harms:
        cards = ", ".join(dict.fromkeys(target.card.name for target in harms))
        yield f"It does not serve {cards}, so keep separate requirements for that."


def _worded(
    situation: Setup, findings: dict[str, PackageVerdict], fixes: Mapping[str, Any] | None
) -> dict[str, PackageVerdict]:
    """`fixes` is None where nothing was searched."""
    fixed = dict(findings)
    for name, finding in findings.items():
        if finding.verdict != "clear" and not finding.fix:
            cause = findings["torch"] if finding.follows_torch else finding
            words, pins = (fixes or {}).get(cause.name) or (
                _without_pins(situation, cause, fixes is not None),
                {},
            )
            fixed[name] = replace(finding, fix=words, pins=pins)
    return fixed


def _without_pins(situation: Setup, finding: PackageVerdict, was_searched: bool) -> str:
    entry, system = library_of(finding.name), situation.platform.os
    if finding.remedy == "marker" or (entry and not entry.exists_on(system)):
        is_named = finding.name in map(requirement_name, situation.wanted.lines)
        line = "its line" if is_named else "the line of the package that requires it"
        return f'Leave it out on {system}: add `; sys_platform != "{_PLATFORM_NAMES[system]}"` to {line}.'
    if finding.verdict == "unknown" and finding.proof:
        return f"Test it with `gpumatrix try`, or accept it with --ignore {finding.name}."
    if finding.verdict == "unknown":
        return f"Install it and audit that environment, or accept it with --ignore {finding.name}."
    if (
        finding.requirements
        and finding.remedy == "neighbours"
        and not (situation.contents.keys() & map(requirement_name, finding.requirements))
    ):
        return f"Add {' '.join(finding.requirements)}. This was not resolved."
    words = ["No change of its pin was found that helps."] if was_searched and _may_be_fixed(finding) else []
    return " ".join([*words, *([f"Use {finding.instead}."] if finding.instead else [])])
