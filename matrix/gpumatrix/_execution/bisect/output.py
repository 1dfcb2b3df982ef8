"""The answer of a search, in words and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._base import one_line
from ..._table.diff import version_changes
from .binary_search import Search
from .trial import Trial

_LONGEST_REASON = 200


def as_text(search: Search, package: str, check: str) -> str:
    place = search.place
    where = f" on {place.target}, {place.card} ({place.evidence})" if place else ""
    trials = sorted(search.trials, key=lambda trial: trial.version)
    width = max(len(str(trial.version)) for trial in trials)
    lines = [one_line(f"{check}{where}")]
    for trial in trials:
        status, reason = search.answer(trial)
        remarks = [*(["(earlier record)"] if trial.reused else []), one_line(reason)[:_LONGEST_REASON]]
        lines.append(f"  {package} {trial.version!s:<{width}}  {status:<13}  {' '.join(remarks)}".rstrip())
    return "\n".join([*lines, "", *map(one_line, [conclusion(search, package), *notes(search, package)])])


def as_data(search: Search, package: str, check: str, stack: str) -> dict[str, Any]:
    place, changed = search.place, search.outcome in ("found", "range")
    return {
        "outcome": search.outcome,
        "package": package,
        "check": check,
        "stack": stack,
        "target": place and str(place.target),
        "card": place and place.card,
        "evidence": place and place.evidence,
        "first_changed": str(search.after.version) if changed else None,
        "last_unchanged": str(search.before.version) if changed else None,
        "candidates": _candidates(search) if changed else [],
        "conclusion": conclusion(search, package),
        "notes": list(notes(search, package)),
        "trials": [_trial(search, trial) for trial in search.trials],
    }


def conclusion(search: Search, package: str) -> str:
    before, after = search.before, search.after
    old, new = search.answer(before).status, search.answer(after).status
    if search.outcome == "no-answer":
        return (
            f"No answer: the check is `{old}` with {package} {before.version} and `{new}` with "
            f"{after.version}. Both ends must install and give a steady result."
        )
    if search.outcome == "no-change":
        return f"No change: the check is `{old}` with both {package} {before.version} and {after.version}."
    change = f"{old} in {before.version} -> {new} in {after.version}"
    if search.outcome == "found":
        return f"The first release that changes it is {package} {after.version}: {change}."
    unknown = ", ".join(f"{trial.version} ({search.answer(trial).status})" for trial in search.stepped_over)
    return (
        f"The first release known to change it is {package} {after.version}: {change}. "
        f"The change may have come earlier, in {unknown}."
    )


def notes(search: Search, package: str) -> Iterator[str]:
    if search.outcome not in ("found", "range"):
        return
    for end, near in zip(search.ends, (search.before, search.after), strict=True):
        if search.answer(end).status != search.answer(near).status:
            older, newer = sorted([end.version, near.version])
            yield f"It also changes between {older} and {newer}."
    if search.before.stack and search.after.stack:
        changes = version_changes(search.before.stack, search.after.stack)
        if others := [change for change in changes if not change.startswith(f"{package} ")]:
            yield f"Other versions change with it, and may be the cause: {', '.join(others)}."


def _candidates(search: Search) -> list[str]:
    return [str(trial.version) for trial in (*search.stepped_over, search.after)]


def _trial(search: Search, trial: Trial) -> dict[str, Any]:
    return {
        "version": str(trial.version),
        **search.answer(trial)._asdict(),
        "reused": trial.reused,
        "records": list(map(str, trial.records)),
    }
