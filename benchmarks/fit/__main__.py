"""Compares fit's answers with runs under `gpumatrix try` on a GPU, after making either anew if asked to.

Commit the predictions before a GPU runs the cases. The interpreter in TEST_STACK_PYTHON needs a CUDA build of
torch, transformers, peft, bitsandbytes and accelerate, in the same versions both times.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..peaks.__main__ import load
from ..simulated import PYTHON, ROOT, with_source
from .cases import CONFIGS, EDGES, PEAKS, Case

PREDICTED, MEASURED = (Path(__file__).with_name(f"{name}.jsonl") for name in ("predicted", "measured"))
_Entry = dict[str, Any]
_FIGURES = ("allocated", "peak_memory")
_TOLERANCE, _LEAST_WITHIN, _MOST_TOO_LOW, _NEAR = 0.01, 27, 0.03, 0.1


def _gpumatrix(*words: str) -> _Entry:
    command = [sys.executable, "-m", "gpumatrix", *words]
    ended = subprocess.run(
        command,
        cwd=ROOT,
        env=with_source(os.environ),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if not ended.stdout:
        sys.exit(ended.stderr.decode(errors="replace"))
    return dict(json.loads(ended.stdout)["cards"][0])


def _predict(case: Case, folder: Path) -> _Entry:
    return _gpumatrix(
        "fit", str(folder), "--gpu", case.card, *case.options.split(), "--python", PYTHON, "--json"
    )


def _measure(case: Case, folder: Path) -> _Entry:
    (folder / "answer.json").write_text(json.dumps(load(PREDICTED)[str(case)]), encoding="utf-8")
    tried = _gpumatrix(
        "try", "--gpu", case.card, "--json", "--", PYTHON, "-m", f"{__package__}.program", str(folder)
    )
    peaks = json.loads(file.read_bytes()) if (file := folder / "peaks.json").exists() else {}
    return {**{key: tried[key] for key in ("status", "reason", "peak_memory", "real_gpu")}, **peaks}


def _renew(file: Path, make: Callable[[Case, Path], _Entry], cases: list[Case], jobs: int) -> None:
    def one(case: Case) -> _Entry:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "config.json").write_text(json.dumps(CONFIGS[case.model]), encoding="utf-8")
            return {"name": str(case), **make(case, Path(folder))}

    entries = load(file)
    with ThreadPoolExecutor(jobs) as pool:
        for entry in pool.map(one, cases):
            entries[entry["name"]] = entry
            file.write_text("".join(f"{json.dumps(each)}\n" for each in entries.values()), encoding="utf-8")


def peaks_agree(predicted: dict[str, _Entry], measured: dict[str, _Entry]) -> bool:
    errors, of_accelerate = [], []
    for name in map(str, PEAKS):
        ours, real = predicted.get(name, {}), measured.get(name, {})
        if not (ours.get("allocated") and real.get("real_gpu") and ours["packages"] == real.get("packages")):
            print(f"{name}: not comparable")
            continue
        errors.append(ours["allocated"] / real["allocated"] - 1)
        of_accelerate.append(real["by_accelerate"] / real["allocated"] - 1)
        print(f"{name}: {errors[-1]:+.2%}; accelerate {of_accelerate[-1]:+.0%}")
    for who, found in (("fit", errors), ("accelerate", of_accelerate)) if errors else ():
        print(
            f"{who}: {_within(found)} of {len(PEAKS)} are within {_TOLERANCE:.0%}. The median error is "
            f"{statistics.median(map(abs, found)):.2%}; the range is {min(found):+.2%} to {max(found):+.2%}."
        )
    return len(errors) == len(PEAKS) and _within(errors) >= _LEAST_WITHIN and min(errors) >= -_MOST_TOO_LOW


def _within(errors: list[float]) -> int:
    return sum(abs(error) <= _TOLERANCE for error in errors)


def verdicts_agree(predicted: dict[str, _Entry], measured: dict[str, _Entry]) -> bool:
    """`tight` warns that the real card may run out, so only `fits` and `no` must agree."""
    agreed = excused = 0
    for name in map(str, EDGES):
        ours, real = predicted.get(name), measured.get(name)
        if not (ours and real and real["real_gpu"]):
            print(f"{name}: not comparable")
            continue
        ran_out = real["status"] == "fails" and "There was no room" in real["reason"]
        share = ours["peak_memory"] / ours["memory"]
        right = ran_out if ours["verdict"] == "no" else real["status"] == "works"
        agreed += right and min(abs(ours[key] / ours["memory"] - 1) for key in _FIGURES) <= _NEAR
        excused += ran_out and ours["verdict"] == "tight"
        print(
            f"{name}: {ours['verdict']} at {share:.1%}; try: {'out of memory' if ran_out else real['status']}"
        )
    print(f"{agreed} of {len(EDGES)} verdicts near a card's size agree with try; {excused} tight ran out.")
    return agreed + excused == len(EDGES)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit", description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose names contain one of these")
    making = parser.add_mutually_exclusive_group()
    making.add_argument("--predict", action="store_true", help="ask fit")
    making.add_argument("--measure", action="store_true", help="run the cases on this machine's GPU")
    parser.add_argument("--jobs", type=int, default=1, help="cases at a time; each takes up to 24 GiB")
    options = parser.parse_args()
    chosen = [case for case in (*PEAKS, *EDGES) if any(part in str(case) for part in options.names or [""])]
    if options.predict:
        _renew(PREDICTED, _predict, chosen, options.jobs)
    if options.measure:
        _renew(MEASURED, _measure, chosen, options.jobs)
    results = load(PREDICTED), load(MEASURED)
    return int(not (peaks_agree(*results) & verdicts_agree(*results)))


if __name__ == "__main__":
    raise SystemExit(main())
