"""`gpumatrix run --resume` with nothing to do, against the run itself: the built-in stacks, on the CPU."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Iterator

from .ratios import Ratio, best_times, report


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as folder:
        _run(folder, "--", "--collect-only")  # builds the environments, which is no part of either time
        (whole,) = best_times(lambda: _run(folder), rounds=1)
        (resumed,) = best_times(lambda: _run(folder, "--resume", expect="nothing left to do"))
    yield Ratio("--resume with nothing to do", resumed, whole, limit=0.05)


def _run(folder: str, *words: str, expect: str = "") -> None:
    command = [sys.executable, "-m", "gpumatrix", "run", "--simulate", "none", *words]
    run = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)
    if run.returncode or expect not in run.stdout:
        raise RuntimeError(f"the run went wrong:\n{run.stdout[-3000:]}{run.stderr[-3000:]}")


if __name__ == "__main__":
    raise SystemExit(report(measure()))
