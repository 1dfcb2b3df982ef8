"""Runs `gpumatrix explain` on the labelled excerpts in tests/matrix/explain/data/."""

import json
from contextlib import suppress
from pathlib import Path

from gpumatrix._answers.explain.answer import explain_text
from gpumatrix._cli.explain import described_gpu

DATA = Path(__file__).parent.parent / "matrix" / "answers" / "explain" / "data"


def reports(name):
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def explain_report(report, log=None):
    """With the facts that the report gives. A card's name that nobody could resolve is left out."""
    versions, gpu = dict(report.get("versions", {})), None
    with suppress(ValueError):
        gpu = described_gpu(report.get("gpu") or "")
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
    return bool(findings) and findings[0].kind == report["kind"]
