"""Runs torch's OpInfo samples on a simulated card and on the CPU, forward and backward, and compares them.

A value may be made up, if it is noted as such. A value that passes for true and is not the CPU's is listed.
The interpreter in TEST_STACK_PYTHON needs a CUDA build of torch, numpy, expecttest and packaging.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from ..simulated import run_module


def _share(options: argparse.Namespace, first: int) -> list[dict[str, Any]]:
    """Every n-th operator. After a crash, a new worker goes on with the next."""
    results: list[dict[str, Any]] = []
    while True:
        words = [f"{__package__}.worker", str(first), str(options.jobs), str(options.samples), *options.names]
        ended, _ = run_module(options.gpu, words)
        lines = [json.loads(line) for line in ended.stdout.splitlines() if line.startswith('{"')]
        results += [line for line in lines if "counts" in line]
        if not ended.returncode:
            return results
        if not lines or "counts" in lines[-1]:
            sys.exit(f"the worker failed:\n{ended.stderr}")
        crash = {"counts": {"differs": 1}, "examples": {"differs": f"crashed: {ended.stderr[-200:]}"}}
        results.append({"name": lines[-1]["name"], **crash})
        first = lines[-1]["position"] + options.jobs


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.operators", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the operators whose names contain one of these")
    parser.add_argument("--gpu", default="A100", help="the card to simulate")
    parser.add_argument("--samples", type=int, default=10, help="for each operator and data type")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="workers at a time")
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        results = [
            each for share in pool.map(partial(_share, options), range(options.jobs)) for each in share
        ]
    for verdict in ("made up", "untested", "differs"):
        for result in sorted(results, key=lambda each: each["name"]):
            if count := result["counts"].get(verdict):
                print(f"{verdict}: {result['name']}, {count} samples, such as {result['examples'][verdict]}")
    totals = sum((Counter(result["counts"]) for result in results), Counter[str]())
    print(f"{totals.total()} samples of {len(results)} operators:", dict(totals))
    return int(bool(totals["differs"]))


if __name__ == "__main__":
    raise SystemExit(main())
