"""`report` and `run --here` on twenty trivial tests, and a report of ten times the stacks, in CPU time."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.ratios import Ratio, best_times, cpu_of_children, report
from pytest_gpumatrix._core.records import Package, RecordWriter, read_record

_REAL_RECORDS = Path(__file__).parents[1] / "reports" / "runs"
_FEW_STACKS = 3


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "gpumatrix.toml").write_text('tests = ["test_a.py"]', encoding="utf-8")
        tests = "".join(f"def test_{number}(): pass\n" for number in range(20))
        (folder / "test_a.py").write_text(tests, encoding="utf-8")
        cpu_times(folder, ["gpumatrix", "run", "--here", "--records", "one"], rounds=1)
        bare, one, run = cpu_times(
            folder, ["pytest"], ["gpumatrix", "report", "one"], ["gpumatrix", "run", "--here"], rounds=7
        )
        yield Ratio("report of one record against pytest", one, bare, 2)
        yield Ratio("run --here against pytest", run, bare, 4)
        write_stacks(folder / "few", _FEW_STACKS)
        write_stacks(folder / "many", 10 * _FEW_STACKS)
        few, many = cpu_times(folder, ["gpumatrix", "report", "few"], ["gpumatrix", "report", "many"])
        yield Ratio("report of ten times the built-in suite's stacks", many, few, 3)


def write_stacks(folder: Path, count: int) -> None:
    """Copies of a real record of the whole suite, each with other versions."""
    records = filter(None, map(read_record, sorted(_REAL_RECORDS.glob("*.jsonl"))))
    native = (each for each in records if each.run.machine.gpus and not each.run.profile)
    record = max(native, key=lambda each: sum(result.outcome == "passed" for result in each.results))
    for number in range(count):
        packages = {**record.run.stack.packages, "accelerate": Package(f"1.15.{number}")}
        stack = replace(record.run.stack, name=f"stack-{number}", packages=packages)
        writer = RecordWriter(folder, replace(record.run, id=f"{number:08}", stack=stack))
        writer.add_checks(record.checks)
        for result in record.results:
            writer.add_result(result)
        writer.end(0)


def cpu_times(folder: Path, *commands: Sequence[str], rounds: int = 3) -> list[float]:
    """Each module's best, with all its processes. Other plugins would only slow the baseline."""
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = partial(subprocess.run, cwd=folder, env=env, check=True, capture_output=True)
    jobs = (partial(run, [sys.executable, "-m", *command]) for command in commands)
    return best_times(*jobs, rounds=rounds, clock=cpu_of_children)


if __name__ == "__main__":
    raise SystemExit(report(measure()))
