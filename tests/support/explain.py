"""Runs `gpumatrix explain` on the labelled excerpts in tests/matrix/answers/explain/data/."""

import json
from contextlib import suppress
from pathlib import Path

from gpumatrix._answers.explain import explain_text
from pytest_gpumatrix._core.facts import library_of, resolve_gpu

DATA = Path(__file__).parent.parent / "matrix" / "answers" / "explain" / "data"


def reports(name):
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def explain_report(report, log=None):
    """With the facts that the report gives. A card's name that nobody could resolve is left out."""
    versions, gpu = dict(report.get("versions", {})), None
    with suppress(ValueError):
        gpu = resolve_gpu(report.get("gpu") or "")
    return explain_text(
        report["log"] if log is None else log,
        cc=gpu and gpu.cc,
        card=gpu.name if gpu else "",
        os=report.get("os"),
        cuda=versions.pop("cuda", None),
        driver=versions.pop("driver", None),
        packages=versions,
    )


def is_right(report):
    findings = explain_report(report)
    if report["kind"] == "not-compatibility":
        return all(finding.confidence == "possible" for finding in findings)
    if not findings or findings[0].kind != report["kind"]:
        return False
    return report.get("package") is None or _library(findings[0].package) == _library(report["package"])


def _library(name):
    entry = name and library_of(name)
    return entry.name if entry else name


def first(log, **facts):
    return next(((f.kind, f.package, f.confidence) for f in explain_text(log, **facts)), None)
