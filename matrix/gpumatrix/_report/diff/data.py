"""A comparison as JSON, with every check."""

from __future__ import annotations

from typing import Any

from ..._table import Target
from ..._table.diff import ChangedChecks, Comparison, Kind, SideResult, Slowdown, TargetSummary
from . import words

_LISTS: dict[Kind, str] = {
    "regression": "regressions",
    "lost coverage": "lost_coverage",
    "new failure": "new_failures",
    "fix": "fixes",
    "other change": "other_changes",
    "not compared": "not_compared",
    "new result": "new_results",
}


def as_data(comparison: Comparison) -> dict[str, Any]:
    changes = {
        key: [_change(entry, check) for entry in words.entries_of(comparison, kind) for check in entry.checks]
        for kind, key in _LISTS.items()
    }
    return {
        "ok": comparison.passes,
        "summary": words.summary(comparison),
        "stacks": [
            {"old": pair.old.label, "new": pair.new.label, "box": pair.box or None, "notes": notes}
            for pair, notes in comparison.notes.items()
        ],
        "boxes": [{"name": name, "problem": problem} for name, problem in comparison.boxes.items()],
        **changes,
        "slowdowns": list(map(_slowdown, comparison.slowdowns)),
        "verdicts": [_verdict(target, tally) for target, tally in comparison.tallies.items()],
    }


def _change(entry: ChangedChecks, check: str) -> dict[str, Any]:
    return {
        "check": check,
        **_target(entry.target),
        "old": _reading(entry.pair.old.label, entry.change.old),
        "new": _reading(entry.pair.new.label, entry.change.new),
        "remark": entry.change.remark,
    }


def _reading(stack: str, reading: SideResult) -> dict[str, Any]:
    return {
        "stack": stack,
        "status": reading.status,
        "evidence": reading.evidence,
        "card": reading.card or None,
        "box": reading.box or None,
        "reason": reading.reason,
        "known_issue": reading.known_issue or None,
    }


def _slowdown(slowdown: Slowdown) -> dict[str, Any]:
    time = slowdown.time
    return {
        "check": slowdown.check,
        **_target(slowdown.target),
        "card": time.card,
        "timing": time.name,
        "old": {"stack": slowdown.pair.old.label, **time.old._asdict()},
        "new": {"stack": slowdown.pair.new.label, **time.new._asdict()},
        "ratio": round(time.ratio, 3),
    }


def _verdict(target: Target, tally: TargetSummary) -> dict[str, Any]:
    return {
        **_target(target),
        "verdict": tally.verdict,
        "details": words.details(tally),
        "compared": dict(tally.compared),
        "timings_compared": tally.timings,
    }


def _target(target: Target) -> dict[str, str | None]:
    cc = target.cc and str(target.cc)
    return {"target": str(target), "arch": target.arch, "cc": cc, "os": target.os, "variant": target.variant}
