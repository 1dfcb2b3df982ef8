"""The page's data for the timeline, the kernel table and the toolkit table."""

from __future__ import annotations

from typing import Any

from pytest_gpumatrix._core.facts import toolkit_range

from ..._table import PASSES, ReleasePoint, ReleaseResult, Timeline, count_words
from .. import words
from ..content import Content
from ..details import to_json

_TRIALS_NAMED = 5


def history_part(content: Content) -> str:
    capabilities = sorted({target.cc for target in content.table.targets if target.cc})
    ranges = {cc: span for cc in capabilities if (span := toolkit_range(cc))}
    points: dict[str, int] = {}
    data = {
        "timelines": [_timeline(line, points) for line in content.timelines],
        "compilers": [
            {
                "name": f"{row.compiler} {row.toolkit}",
                "attempts": {str(cc): [one.accepted, one.message] for cc, one in row.attempts.items()},
            }
            for row in content.toolkits
        ],
        "toolkitRanges": [
            [str(cc), str(span.first), span.last and str(span.last), span.last_driver]
            for cc, span in ranges.items()
        ],
    }
    return f'{to_json(data)[:-1]},"points":[{",".join(points)}]}}'


def _timeline(line: Timeline, points: dict[str, int]) -> dict[str, Any]:
    untried: dict[object, int] = {}  # most points are, and they repeat

    def number(point: ReleasePoint | None) -> int | None:
        if point is None:
            return None
        key = (*point.builds.items(), *(issue.id for issue in point.issues))
        if point.trials or key not in untried:
            position = points.setdefault(to_json(_point(point)), len(points))
            return position if point.trials else untried.setdefault(key, position)
        return untried[key]

    return {
        "package": line.package,
        "os": line.os,
        "releases": list(line.releases.items()),
        "rows": [[str(cc), [number(own.get(v)) for v in line.releases]] for cc, own in line.points.items()],
    }


def _point(point: ReleasePoint) -> dict[str, Any]:
    """Evidence ranks as in a cell: measured, no kernels, emulated, reported. Kernels alone come last."""
    serving = [index for index, holds in point.builds.items() if holds]
    trial = point.trials[0] if point.trials else None
    shown: tuple[str, str | None]
    if trial and (trial.evidence == "measured" or serving or not point.builds):
        shown = (_state(trial), trial.evidence)
    elif point.builds and not serving:
        shown = ("unsupported", "inspected")
    elif point.issues:
        shown = (point.issues[0].outcome, "reported")
    else:
        shown = ("kernels" if "pypi" in serving else "elsewhere", "inspected")
    return {
        "state": shown[0],
        "evidence": shown[1],
        "serving": serving if point.builds else None,
        "trials": [_trial(trial) for trial in point.trials[:_TRIALS_NAMED]],
        "moreTrials": len(point.trials[_TRIALS_NAMED:]),
        "issues": [
            {"title": issue.title, "link": issue.link, "fixedIn": issue.fixed_in} for issue in point.issues
        ],
    }


def _state(trial: ReleaseResult) -> str:
    if trial.status == "works" and trial.lacked_kernels:
        return "other-build"
    if trial.status == "untested" and not trial.counts.keys() & PASSES:
        return "untested"
    return "partial" if trial.status == "untested" else trial.status


def _trial(trial: ReleaseResult) -> dict[str, Any]:
    return {
        "stack": trial.column.stack.name,
        "versions": words.versions(trial.column.stack),
        "evidence": trial.evidence,
        "counts": count_words(trial.counts),
        "lackedKernels": trial.lacked_kernels,
    }
