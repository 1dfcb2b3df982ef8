"""A cell as plain data, for support.json and the site."""

from __future__ import annotations

import json
from typing import Any

from pytest_gpumatrix._core.records import Run, plain

from .._table import CardResult, Cell, EvidencedStatus, KernelRow, RollUp, Target
from .explanations import Explanations

to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Details:
    """Each distinct cell is encoded once, however many checks and outputs share it."""

    def __init__(self, explanations: Explanations) -> None:
        self._explanations = explanations
        self._encoded: dict[Cell, str] = {}

    def __getitem__(self, cell: Cell) -> str:
        if cell not in self._encoded:
            self._encoded[cell] = to_json(_cell(cell, self._explanations))
        return self._encoded[cell]


def target_fields(target: Target) -> dict[str, str]:
    return {"arch": target.arch, "cc": str(target.cc or ""), "os": target.os, "variant": target.variant}


def run_fields(run: Run) -> dict[str, Any]:
    fields: dict[str, Any] = plain(run)
    for name in ("kernels", "settings", "collected", "uncollected"):
        fields.pop(name, None)
    fields["suite"].pop("files", None)
    return fields


def roll_up_fields(roll: RollUp) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "status": roll.status,
        "evidence": roll.evidence,
        "emulated_status": roll.emulated,
        "counts": roll.counts,
    }
    if roll.parts:
        fields["capabilities"] = {str(t.cc): roll_up_fields(part) for t, part in roll.parts if t.cc}
    return fields


def release_fields(row: KernelRow) -> dict[str, Any]:
    names = ("package", "version", "os", "index", "cuda", "released", "scanned")
    return {
        **{name: getattr(row.build, name) for name in names},
        "runs": {str(cc): verdict for cc, verdict in row.runs.items()},
        "only_with": {str(cc): releases for cc, releases in row.only_with.items()},
        "dropped": list(map(str, row.dropped)),
        "added": list(map(str, row.added)),
    }


def _cell(cell: Cell, explanations: Explanations) -> dict[str, Any]:
    fields: dict[str, Any] = {"status": cell.status, "evidence": cell.evidence, "reason": cell.reason}
    fields["applies"] = cell.applies
    fields["findings"] = [_finding(finding, explanations) for finding in cell.findings.values()]
    untested = {
        (seen.card, seen.run.box, seen.reason): seen
        for seen in cell.observations
        if seen.status == "untested"
    }
    if untested:
        fields["attempts"] = [
            _filled(card=seen.card, box=seen.run.box, run=seen.run.id, reason=seen.reason, error=seen.detail)
            for seen in untested.values()
        ]
    return fields


def _finding(finding: EvidencedStatus, explanations: Explanations) -> dict[str, Any]:
    seen, explained = finding.example, explanations.of(finding)
    return _filled(
        evidence=finding.evidence,
        status=finding.status,
        reason=finding.reason,
        known_issue=finding.known_issue,
        link=finding.link,
        error=seen and seen.detail,
        notes=seen and seen.notes,
        explanation=explained
        and {key: getattr(explained, key) for key in ("kind", "confidence", "cause", "fix", "confirm")},
        cards=[_card(card) for card in finding.cards],
    )


def _card(card: CardResult) -> dict[str, Any]:
    return _filled(
        name=card.name,
        box=card.box,
        since=card.since,
        status=card.status,
        counts=card.counts,
        runs=list(dict.fromkeys(seen.run.id for seen in card.observations)),
        timings={name: vars(timings[-1]) for name, timings in card.timings.items()},
    )


def _filled(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
