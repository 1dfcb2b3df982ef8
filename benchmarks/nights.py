"""A year of nights on 3 boxes with 5 stacks: the report's time and memory, and how its files grow."""

from __future__ import annotations

import json
import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

from benchmarks.ratios import Ratio, report
from benchmarks.report import TIME_LIMIT, build_site, line, make_result, make_run, parse_time
from pytest_gpumatrix._core.records import Check, plain, time_text
from pytest_gpumatrix._core.records.model import FORMAT

_BOXES = {"attic": "P40", "cellar": "P40", "shed": "T4"}
_STACKS, _CHECKS, _FILES = 5, 180, 18  # about a million results in a year


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as scratch:
        year, month, year_site, month_site = (Path(scratch, name) for name in ("y", "m", "ys", "ms"))
        write_nights(year, 365)
        write_nights(month, 36)
        small, large = build_site(month, month_site), build_site(year, year_site)
        yield Ratio("report of a year against json.loads", large.seconds, parse_time(year), TIME_LIMIT)
        yield Ratio("report of a year against a tenth of it", large.seconds, small.seconds, 12)
        yield Ratio("report's peak memory, a year", large.peak / 1e6, 1000, 1, "MB")
        yield Ratio("first page, a year", (year_site / "index.html").stat().st_size / 1e6, 1, 1, "MB")
        sizes = _size_without_history(year_site), _size_without_history(month_site)
        yield Ratio("site of a year against a tenth of it, without history", *sizes, 1.1, "MB")


def write_nights(folder: Path, nights: int) -> None:
    """The results are those of the report's benchmark. One test file is edited each week."""
    folder.mkdir()
    files = [f"tests/test_part{n}.py" for n in range(_FILES)]
    ids = [f"{files[n % _FILES]}::test_case_{n}[float16]" for n in range(_CHECKS)]
    checks = [plain(Check(id, f"feature-{n % _FILES}", True, ("torch",))) for n, id in enumerate(ids)]
    now = datetime.now(timezone.utc)
    for night in range(nights):
        week = night // 7
        versions = {"tests/": "0"} | {file: str((week - n) // _FILES) for n, file in enumerate(files)}
        for stack in range(_STACKS):
            for box, card in _BOXES.items():
                run = make_run(stack, card, "linux")
                suite = replace(run.suite, version=str(week), files=versions)
                started = time_text(now - timedelta(days=night))
                run = replace(run, suite=suite, started=started, box=box, collected=("tests",))
                cell, chance = random.Random(f"{stack} {card}"), random.Random(f"{stack} {box} {night}")
                lines = [line("run", format=FORMAT, **plain(run)), line("checks", checks=checks)]
                lines += [line("result", **plain(make_result(id, cell.random(), chance))) for id in ids]
                lines.append(line("end", exit_status=1))
                (folder / f"{night}-{stack}-{box}.jsonl").write_text("".join(lines), encoding="utf-8")


def _size_without_history(site: Path) -> float:
    """The page's data and support.json each hold the histories once."""
    total = sum(file.stat().st_size for file in site.rglob("*") if file.is_file())
    history = json.loads((site / "support.json").read_bytes())["history"]
    short = [[[0, p["status"], p["from"], p["to"], p["runs"]] for p in entry["periods"]] for entry in history]
    return (total - sum(len(json.dumps(data, separators=(",", ":"))) for data in (history, short))) / 1e6


if __name__ == "__main__":
    raise SystemExit(report(measure()))
