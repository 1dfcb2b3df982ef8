"""Boxes and the histories of cells, as plain data and in words."""

from __future__ import annotations

from typing import Any

from .._table import BoxReport, History


def box_fields(name: str, report: BoxReport) -> dict[str, Any]:
    machine = report.last.machine
    return {
        "name": name,
        "last_report": report.last.started,
        "hardware": machine.hardware,
        "driver": machine.driver.version,
        "problem": report.lost or None,
    }


def box_rows(boxes: dict[str, BoxReport]) -> list[tuple[str, str, str]]:
    """Name, time and state. Nothing here depends on today's date, so the same records give the same bytes."""
    return [
        (name, report.time, report.lost or report.last.machine.hardware) for name, report in boxes.items()
    ]


def history_fields(history: History) -> list[dict[str, Any]]:
    return [
        {
            **period.source._asdict(),
            "status": period.status,
            "from": period.first,
            "to": period.last,
            "runs": period.runs,
        }
        for period in history
    ]
