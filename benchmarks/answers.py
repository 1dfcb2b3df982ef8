"""`explain` and `advise` against `import torch`, and `explain` on logs of 100 MB."""

from __future__ import annotations

import os
import random
import string
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .ratios import Ratio, best_times, cpu_of_children, report
from .stack import stack_python

_GPUMATRIX = (sys.executable, "-m", "gpumatrix")
_ERROR = "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"
_MB = 10**6
#: Prints the child's peak memory after its output.
_WITH_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield from _answers(folder)
        yield from _long_log(folder, "a training log", _training_lines)
        yield from _long_log(folder, "one line of near misses", _near_misses)


def _answers(folder: Path) -> Iterator[Ratio]:
    log = folder / "short.log"
    log.write_text(_ERROR, encoding="utf-8")
    card = ("--gpu", "GTX 1070", "--os", "linux")
    torch, explain, advise = best_times(
        partial(_run, stack_python(), "-c", "import torch"),
        partial(_run, *_GPUMATRIX, "explain", log, *card, "--package", "torch==2.8.0"),
        partial(_run, *_GPUMATRIX, "advise", *card),
        rounds=5,
        clock=cpu_of_children,
    )
    yield Ratio("explain against import torch", explain, torch, 1 / 3)
    yield Ratio("advise against import torch", advise, torch, 1 / 3)


def _long_log(folder: Path, name: str, megabyte: Callable[[random.Random], str]) -> Iterator[Ratio]:
    peaks = {}

    def explain(log: Path) -> None:
        wrapper = () if os.name == "nt" else (sys.executable, "-c", _WITH_PEAK)
        output = _run(*wrapper, *_GPUMATRIX, "explain", log)
        if "no-kernel-image" not in output:
            raise RuntimeError(f"explain missed the error at the end of {name}: {output}")
        if wrapper:
            peaks[log] = float(output.split()[-1])

    short, long = folder / "10.log", folder / "100.log"
    chance = random.Random(0)
    for log, size in ((short, 10), (long, 100)):
        with log.open("wb") as file:
            file.writelines(megabyte(chance).encode()[:_MB] for _ in range(size))
            file.write(_ERROR.encode())
    short_time, long_time = best_times(
        partial(explain, short), partial(explain, long), rounds=1, clock=cpu_of_children
    )
    # Linear time gives 10 and quadratic time 100; the rest is room for noise.
    yield Ratio(f"time for 100 MB against 10 MB of {name}", long_time, short_time, 13)
    if peaks:
        yield Ratio(f"memory for 100 MB against 10 MB of {name}", peaks[long], peaks[short], 1.2, "MiB")


def _training_lines(chance: random.Random) -> str:
    return "".join(
        f"[rank{step % 8}]: \x1b[32mINFO\x1b[0m {{'loss': {chance.random():.4f}, 'step': {step}}}\n"
        f"{step % 100:3}%|\u2588\u2588\u2588   | {step}/10000 [01:{step % 60:02}<10:00, 2.5it/s]\r"
        for step in range(10_000)
    )


def _near_misses(chance: random.Random) -> str:
    """The starts of wordings and prefixes that never end, which a careless pattern would rescan."""
    starts = ["cannot import name", "GGML_ASSERT", "Found GPU", "[rank", "\x1b[", "%|", "torch", "  " * 20]
    words = starts + ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(8)]
    return " ".join(chance.choices(words, k=_MB // 7))


def _run(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


if __name__ == "__main__":
    raise SystemExit(report(measure()))
