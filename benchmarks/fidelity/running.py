"""Runs the cases side by side: each program natively, and each case through the `gpumatrix try` command."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .cases import PROGRAMS, Case

ROOT = Path(__file__).parents[2]
#: Run natively, a case that fills its card takes up to 35 GiB of the real one.
MOST_THAT_FILL_MEMORY = 2
SHARING_THE_CORES = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}


@dataclass(frozen=True)
class Run:
    passed: bool
    stdout: str
    stderr: str
    seconds: float


@dataclass(frozen=True)
class Result:
    case: Case
    native: Run  # of the program, or of the build that failed
    tried: Run

    @property
    def answer(self) -> dict[str, Any]:
        """The card's entry in `try --json`. It is empty if the command refused."""
        return json.loads(self.tried.stdout)["cards"][0] if self.tried.stdout else {}

    @property
    def score(self) -> str:
        return self.case.score(self.answer.get("emulated_status"), self.tried.stderr)

    @property
    def unscored_because(self) -> str | None:
        """A program that fails on the real GPU too would agree with a report by accident."""
        return self.case.apart if self.native.passed else "Its program does not pass natively."


def run_cases(
    cases: list[Case], python: str, jobs: int, seconds: int, out: Path, simulate: bool = False
) -> list[Result]:
    """Each run's output is in `out` as soon as it ends. A simulation has no GPU for the native runs."""
    small, large = ThreadPoolExecutor(jobs), ThreadPoolExecutor(min(jobs, MOST_THAT_FILL_MEMORY))
    with tempfile.TemporaryDirectory() as folder, small, large:
        runner = _Runner(python, seconds, Path(folder), out, simulate)
        natives: dict[tuple[str, ...], Future[Run]] = {}
        started = []
        try:
            builds = {case.name: small.submit(runner.build, case) for case in cases if case.nvcc}
            for case in cases:
                pool = large if case.fills_memory else small
                build = builds.get(case.name)
                program = (*case.program, *case.nvcc)
                if program not in natives:
                    natives[program] = pool.submit(runner.run, case, build, natively=True)
                started.append((case, natives[program], pool.submit(runner.run, case, build, natively=False)))
            return [Result(case, native.result(), tried.result()) for case, native, tried in started]
        finally:
            for pool in (small, large):
                pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class _Runner:
    python: str
    seconds: int
    built: Path
    out: Path
    simulate: bool

    def build(self, case: Case) -> Run:
        source, *flags = case.nvcc
        command = ["nvcc", str(PROGRAMS / source), *flags, "-o", str(self.built / case.name)]
        return self._call(command, f"{case.name}.build.log", self.seconds)

    def run(self, case: Case, build: Future[Run] | None, natively: bool) -> Run:
        if build and not build.result().passed:
            return build.result()
        command = [str(self.built / case.name)]
        if case.program:
            module, *arguments = (word.format(built=command[0]) for word in case.program)
            command = [self.python, "-m", f"{__package__}.programs.{module}", *arguments]
        if natively and self.simulate:
            return Run(True, "", "", 0)
        if natively:
            return self._call(command, f"{case.name}.native.log", self.seconds)
        options = ["--json", "--gpu", case.card, "--timeout", str(self.seconds)] + [
            "--simulate"
        ] * self.simulate
        return self._call(
            [sys.executable, "-m", "gpumatrix", "try", *options, "--", *command], f"{case.name}.log"
        )

    def _call(self, command: list[str], log: str, seconds: int | None = None) -> Run:
        start = time.perf_counter()
        limit = ["timeout", "--verbose", "--kill-after=5", str(seconds)] if seconds else []
        ended = subprocess.run(
            [*limit, *command],
            cwd=ROOT,
            env={**SHARING_THE_CORES, **os.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        (self.out / log).write_text(ended.stderr + ended.stdout, encoding="utf-8")
        return Run(ended.returncode == 0, ended.stdout, ended.stderr, time.perf_counter() - start)
