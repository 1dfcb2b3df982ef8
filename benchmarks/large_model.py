"""What it costs to simulate two QLoRA steps of an 8B model, its loading included."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator

from .ratios import Ratio, best_times, report
from .simulated import run_module

_IMPORTS = (
    "import bitsandbytes, peft, transformers; transformers.AutoModelForCausalLM, transformers.LlamaModel"
)


def measure() -> Iterator[Ratio]:
    peaks = []

    def run(*words: str) -> str:
        ended, _ = run_module("RTX 4090", words)
        if ended.returncode:
            sys.exit(f"it needs a CUDA build of torch, transformers, peft and bitsandbytes:\n{ended.stderr}")
        return ended.stdout

    def train() -> None:
        peaks.append(json.loads(run("benchmarks.peaks.programs", "llama-qlora").splitlines()[-1])["host"])

    steps, imports = best_times(train, lambda: run("timeit", "-n1", "-r1", _IMPORTS))
    yield Ratio("Two QLoRA steps of an 8B model, against importing the libraries", steps, imports, 2.5)
    yield Ratio("Their RAM", max(peaks) / 1e9, 4, 1, "GB")


if __name__ == "__main__":
    raise SystemExit(report(measure()))
