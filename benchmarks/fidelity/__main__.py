"""Runs the cases on this machine's GPU or with none, and prints how many agree with their reports."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

from .cases import load_cases
from .running import Result, run_cases
from .scoring import OF_EMULATION, OF_SIMULATION, meets_target, summary


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fidelity", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose names contain one of these")
    parser.add_argument("--out", type=Path, default=Path("build/fidelity"), help="the folder for the output")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the libraries")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="programs at a time")
    parser.add_argument("--timeout", type=int, default=100, help="seconds for each program")
    parser.add_argument("--simulate", action="store_true", help="simulate the cases that use torch or Triton")
    options = parser.parse_args()
    cases = [case for case in load_cases() if any(name in case.name for name in options.names or [""])]
    if options.simulate:
        cases = [case for case in cases if case.uses_torch]
    if not cases:
        parser.error(f"no case's name contains {' or '.join(options.names)}")
    if any(case.nvcc for case in cases) and not shutil.which("nvcc"):
        parser.error("some cases need nvcc, which is not on the PATH")

    options.out.mkdir(parents=True, exist_ok=True)
    results = run_cases(cases, options.python, options.jobs, options.timeout, options.out, options.simulate)
    (options.out / "results.jsonl").write_text("".join(map(_entry, results)), encoding="utf-8")
    target = OF_SIMULATION if options.simulate else OF_EMULATION
    print(summary(results, target))
    print(f"Each case's answer and output are in {options.out}.")
    return int(not meets_target(results, target))


def _entry(result: Result) -> str:
    entry = {
        "name": result.case.name,
        "score": result.score,
        "unscored_because": result.unscored_because,
        "seconds": round(result.tried.seconds, 1),
        "try": result.answer,
    }
    return json.dumps(entry) + "\n"


if __name__ == "__main__":
    raise SystemExit(main())
