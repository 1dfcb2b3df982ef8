"""Compares the runs since some moment with what stood at that moment."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timezone

from pytest_gpumatrix._core.records import Run, is_in_future, run_order, time_text

from ..boxes import box_problem, box_reports
from ..build import Table
from ..project_table import newest_results
from ..projects import ProjectRuns
from .comparison import Comparison, compare
from .sides import Pair, Side


def compare_since(project: ProjectRuns, since: datetime, narrowed: Callable[[Table], Table]) -> Comparison:
    """The new side has only the newer runs, so that no old pass hides a skip or a box that is down."""
    moment = time_text(since)
    dated = [run for run in project.runs if not is_in_future(run.run)]
    newer = [run for run in dated if run.run.started >= moment]
    older = [run for run in dated if run.run.started < moment]
    if newer:
        # What has stopped running is lost coverage once. After as long again it is taken to be retired.
        period = min(datetime.now(timezone.utc) - since, since - datetime(1970, 1, 1, tzinfo=timezone.utc))
        active = {_job(run.run) for run in dated if run.run.started >= time_text(since - period)}
        silent = {_job(run.run) for run in older} - active
        older = [run for run in older if _job(run.run) not in silent]
    # Boxes may differ in versions and tests, and in one table the newest would hide the others' passes.
    pairs = []
    for box in sorted({run.run.box for run in older + newer}):
        sides = (project._replace(runs=[r for r in side if r.run.box == box]) for side in (older, newer))
        old, new = map(narrowed, map(newest_results, sides))
        pairs += [Pair(Side(old, label), Side(new, label), box) for label in {*old.labels, *new.labels}]
    comparison = compare(sorted(pairs, key=lambda pair: pair.name), in_sequence=True)
    for name, report in box_reports(sorted((run.run for run in older + newer), key=run_order)).items():
        if problem := box_problem(report, since):
            comparison.boxes[name] = problem
    return comparison


def _job(run: Run) -> object:
    machine = run.box or (run.machine.os, frozenset(card.name for card in run.machine.gpus))
    return run.stack.name, run.profile, machine
