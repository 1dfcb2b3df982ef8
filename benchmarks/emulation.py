"""What the preloaded library costs a QLoRA step and a loop of tiny launches. Needs a GPU.

Each setting keeps three warm processes, since equal processes differ by a few percent. All take turns, and
the middle one of a setting's three shortest times counts.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median

from pytest_gpumatrix._core.hardware import probe
from pytest_gpumatrix._emulation import Watch, parse_profile, refusal, under_profile

from .ratios import Ratio, best_times, report

_JOBS = {"qlora": "a QLoRA step", "launches": "5,000 tiny launches"}
_CARDS = ("T4", "RTX 3090")
_LIMITS = {"only watched": 1.05, **{f"as a {card}": 1.10 for card in _CARDS}}
_PROCESSES, _ROUNDS = 3, 20


def measure() -> Iterator[Ratio]:
    with ExitStack() as stack:
        environments = [dict(os.environ)]
        for profile in (None, *map(parse_profile, _CARDS)):
            environments.append(under_profile(profile, os.environ, stack.enter_context(Watch.start())))
        workers = [stack.enter_context(_start(environment)) for environment in environments * _PROCESSES]
        for job, words in _JOBS.items():
            times = best_times(*(partial(_do, worker, job) for worker in workers), rounds=_ROUNDS)
            native, *others = (
                median(times[first :: len(environments)]) for first in range(len(environments))
            )
            for (setting, limit), seconds in zip(_LIMITS.items(), others):
                yield Ratio(f"{words} {setting}, against a native run", seconds, native, limit)


def _start(environment: dict[str, str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "benchmarks.emulation_worker"]
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )


def _do(worker: subprocess.Popen[bytes], job: str) -> None:
    assert worker.stdin and worker.stdout
    worker.stdin.write(f"{job}\n".encode())
    if not worker.stdout.read(1):
        sys.exit(f"the worker ended during {job}; it needs torch, transformers, peft and bitsandbytes")


if __name__ == "__main__":
    if problem := refusal(parse_profile(_CARDS[-1]), probe()):
        print(f"Not measured: {problem}")
    else:
        raise SystemExit(report(measure()))
