"""What a simulation costs: the built-in suite, and two QLoRA steps of an 8B model with its loading.

The interpreter in TEST_STACK_PYTHON needs a CUDA build of torch, transformers, peft, bitsandbytes and pytest.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from pytest_gpumatrix._simulation import obstacle

from .ratios import Ratio, best_times, report
from .simulated import PYTHON, run_module
from .stack import ROOT, WITH_PLUGIN

_CARDS = ("T4", "RTX 3060")
_IMPORTS = "import bitsandbytes, peft, transformers; transformers.LlamaForCausalLM"
_ROUNDS = 2


def suite() -> Iterator[Ratio]:
    def pytest(*arguments: str) -> str:
        command = [PYTHON, "-m", "pytest", "-p", "no:cacheprovider", "-rp", *arguments]
        folder, environment = ROOT / "matrix" / "gpumatrix" / "suite", {**WITH_PLUGIN, "OMP_NUM_THREADS": "1"}
        return subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, check=True
        ).stdout.decode()

    on_cpu = re.findall(r"^PASSED (\S+\[cpu\S*)", pytest("-k", "cpu and not cuda"), re.MULTILINE)
    on_card = [check.replace("[cpu", "[cuda") for check in on_cpu]
    simulations = [partial(pytest, f"--gpumatrix-simulate={card}", *on_card) for card in _CARDS]
    plain, *simulated = best_times(partial(pytest, *on_cpu), *simulations, rounds=_ROUNDS)
    for card, seconds in zip(_CARDS, simulated):
        yield Ratio(f"{len(on_cpu)} checks as a {card}, against the same on the CPU", seconds, plain, 2)


def large_model() -> Iterator[Ratio]:
    peaks = []

    def run(*words: str) -> str:
        ended, _ = run_module("RTX 4090", words)
        if ended.returncode:
            sys.exit(ended.stderr)
        return ended.stdout

    def train() -> None:
        peaks.append(json.loads(run("benchmarks.peaks.programs", "llama-qlora").splitlines()[-1])["host"])

    steps, imports = best_times(train, partial(run, "timeit", "-n1", "-r1", _IMPORTS), rounds=_ROUNDS)
    yield Ratio("Two QLoRA steps of an 8B model, against importing the libraries", steps, imports, 2.5)
    yield Ratio("Their RAM", max(peaks) / 1e9, 4, 1, "GB")


if __name__ == "__main__":
    if problem := obstacle(PYTHON):
        print(f"Not measured: {problem}")
    else:
        raise SystemExit(report(large_model()) | report(suite()))
