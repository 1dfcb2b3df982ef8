"""The built-in suite, isolated or recorded, against a plain run and against a process for each test."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Iterator

from .ratios import Ratio, best_times, report
from .stack import ROOT, WITH_PLUGIN, stack_python

_SUITE = ROOT / "matrix" / "gpumatrix" / "suite"


def measure() -> Iterator[Ratio]:
    python = stack_python()

    def pytest(*arguments: str) -> str:
        command = [python, "-m", "pytest", *arguments]
        return subprocess.run(
            command, cwd=_SUITE, env=WITH_PLUGIN, capture_output=True, check=True
        ).stdout.decode()

    # Only what runs here: a process for each skipped test would flatter the ratio.
    checks = re.findall(r"^PASSED (\S+)", pytest("-rp"), re.MULTILINE)
    isolated, plain = best_times(lambda: pytest("--gpumatrix-isolate", *checks), lambda: pytest(*checks))
    yield Ratio(f"{len(checks)} checks isolated, against a plain run", isolated, plain, limit=1.15)
    with tempfile.TemporaryDirectory() as records:
        recorded, plain = best_times(
            lambda: pytest(f"--gpumatrix-record={records}", *checks), lambda: pytest(*checks)
        )
    yield Ratio(
        f"{len(checks)} checks recorded and watched, against a plain run", recorded, plain, limit=1.05
    )
    (one_by_one,) = best_times(lambda: [pytest(check) for check in checks], rounds=1)
    yield Ratio(f"{len(checks)} checks isolated, against a process each", isolated, one_by_one, limit=1 / 4)


if __name__ == "__main__":
    raise SystemExit(report(measure()))
