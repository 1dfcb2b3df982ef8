"""One million results from 2,000 records become a site: time, memory, growth and the first page's size."""

from __future__ import annotations

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.ratios import Ratio, report
from pytest_gpumatrix._core.facts.cards import resolve_gpu
from pytest_gpumatrix._core.hardware.machine import Card, Driver, Machine
from pytest_gpumatrix._core.records.model import FORMAT, Check, Package, Result, Run, Stack, Suite, Timing
from pytest_gpumatrix._core.records.writer import new_run, plain

TIME_LIMIT = 8  # times that of parsing the records alone
_RECORDS, _CHECKS, _FEATURES = 2000, 500, 25
_CARDS = ("GTX 980", "P100", "P40", "V100", "T4", "A100", "RTX 3090", "L4", "H100", "RTX 5090")
_MACHINES = [(card, os) for card in _CARDS for os in ("linux", "windows")]
_TORCH = (("2.6.0", "12.4"), ("2.7.1", "12.6"), ("2.8.0", "12.8"), ("2.11.0", "13.0"))
_TRACEBACK = (
    "    def test_layer(gpu):\n        output = layer(batch.to(gpu.device))\n>       close_to(output)\n" * 8
)
# macOS counts peak memory in bytes, and Linux in kibibytes.
_REPORT = """import resource, sys, time
from gpumatrix._cli import main
status = main(["report", sys.argv[1], "--out", sys.argv[2]])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.process_time(), peak)
sys.exit(status)"""


class Cost(NamedTuple):
    seconds: float  # CPU time, user and system, of the whole process
    peak: float  # bytes


def measure() -> Iterator[Ratio]:
    for shape, repeats in (("each cell run 5 times", 5), ("each cell run once", 1)):
        with tempfile.TemporaryDirectory() as scratch:
            whole, tenth, out = (Path(scratch, name) for name in ("whole", "tenth", "out"))
            write_records(whole, _RECORDS, repeats)
            write_records(tenth, _RECORDS // 10, repeats)
            rounds = [(build_site(tenth, out), build_site(whole, out), parse_time(whole)) for _ in range(2)]
            small = min(cost.seconds for cost, _, _ in rounds)
            large, peak = min(cost for _, cost, _ in rounds)
            parsing = min(seconds for _, _, seconds in rounds)
            yield Ratio(f"report against json.loads, {shape}", large, parsing, TIME_LIMIT)
            yield Ratio(f"report of ten times the input, {shape}", large, small, 12)
            yield Ratio(f"report's peak memory, {shape}", peak / 1e6, 1000, 1, "MB")
            yield Ratio(f"first page, {shape}", (out / "index.html").stat().st_size / 1e6, 1, 1, "MB")


def write_records(folder: Path, count: int, repeats: int) -> None:
    """Of the results, about 10% are skips, 2% failures with a traceback, 2% timed and 0.1% flaky."""
    folder.mkdir()
    ids = [f"test_part{n % _FEATURES}.py::test_case_{n}[float16]" for n in range(_CHECKS)]
    checks = [plain(Check(id, f"feature-{n % _FEATURES}", True, ("torch",))) for n, id in enumerate(ids)]
    for number in range(count):
        stack, machine = divmod(number // repeats, len(_MACHINES))
        lines = [
            line("run", format=FORMAT, **plain(make_run(stack, *_MACHINES[machine]))),
            line("checks", checks=checks),
        ]
        cell, chance = random.Random(number // repeats), random.Random(-number - 1)
        lines += [line("result", **plain(make_result(id, cell.random(), chance))) for id in ids]
        lines.append(line("end", exit_status=1))
        (folder / f"{number}.jsonl").write_text("".join(lines), encoding="utf-8")


def make_run(stack: int, card: str, os: str) -> Run:
    model = resolve_gpu(card)
    gpu = Card(model.name, model.cc, 16 * 2**30, os == "linux")
    packages = {"torch": Package(*_TORCH[stack % len(_TORCH)]), "peft": Package(f"0.{stack}.0")}
    machine = Machine(os, "x86_64", Driver("ok", "580.95.05", "13.0"), (gpu,))
    return new_run(machine, Stack(f"stack-{stack}", "3.11", packages), Suite("bench", "1"))


def make_result(check: str, lot: float, chance: random.Random) -> Result:
    result = Result(check, "passed", 0, seconds=round(chance.uniform(0, 3), 3))
    if lot < 0.02 or chance.random() < 0.001:
        reason = f"AssertionError: relative error {lot:.4f} is above 0.001"
        return replace(result, outcome="failed", reason=reason, detail=f"{_TRACEBACK}E       {reason}")
    if lot < 0.12:
        return replace(result, outcome="skipped", cause="floor", reason=f"needs feature {int(lot * 50)}")
    if lot < 0.14:
        return replace(result, timings={"step": Timing(round(chance.uniform(1, 2), 3), 0.05, 20)})
    return result


def line(kind: str, **fields: Any) -> str:
    return json.dumps({"type": kind, **fields}, separators=(",", ":")) + "\n"


def parse_time(records: Path) -> float:
    """The CPU time of json.loads alone. It holds one file at a time: a child inherits our peak memory."""
    seconds = 0.0
    for path in records.iterdir():
        lines = path.read_text(encoding="utf-8").splitlines()
        start = time.process_time()
        for text in lines:
            json.loads(text)
        seconds += time.process_time() - start
    return seconds


def build_site(records: Path, out: Path) -> Cost:
    command = [sys.executable, "-c", _REPORT, str(records), str(out)]
    return Cost(*map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()[-2:]))


if __name__ == "__main__":
    raise SystemExit(report(measure()))
