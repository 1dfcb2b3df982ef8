"""What an answer of `fit` costs with the card's checked stack, or with the one in TEST_CUDA_PYTHON."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gpumatrix._execution import fitting
from pytest_gpumatrix._emulation import parse_profile
from pytest_gpumatrix._simulation import as_simulated
from tools.model_sizes.models import MODELS

from ..ratios import Ratio, best_times, report

_IMPORTS = "import bitsandbytes, peft, transformers; transformers.LlamaForCausalLM"
_OWN = os.environ.get("TEST_CUDA_PYTHON")
_QUESTIONS = {
    "QLoRA of an 8B model": ("RTX 4090", "--method", "qlora", "--checkpointing"),
    "Running an 8B model in 4 bits": ("RTX 3060", "--quantize", "4bit"),
    "QLoRA of an 8B model that does not fit, with the change that does": ("RTX 4090", "--method", "qlora"),
}


def _fit(config: Path, card: str, *options: str) -> list[str]:
    python = ["--python", _OWN] if _OWN else []
    return [sys.executable, "-m", "gpumatrix", "fit", str(config), "--gpu", card, *options, *python]


def _run(command: list[str], **variables: str) -> None:
    ended = subprocess.run(
        command, env={**os.environ, **variables}, capture_output=True, text=True, check=False
    )
    if ended.returncode and "Fix: With" not in ended.stdout:
        sys.exit(ended.stdout + ended.stderr)


def _peak_ram(command: list[str]) -> float:
    """In GB, of the command and all processes below it. They outlive no parent that could be asked."""
    peaks: dict[int, int] = {}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peaks.update(_high_water_marks(process.pid))
            time.sleep(0.02)
    if process.returncode:
        sys.exit(f"this failed: {command}")
    return sum(peaks.values()) * 1024 / 1e9


def _high_water_marks(pid: int) -> Iterator[tuple[int, int]]:
    try:
        status = Path(f"/proc/{pid}/status").read_text(encoding="utf-8")
        children = [
            c
            for task in Path(f"/proc/{pid}/task").iterdir()
            for c in (task / "children").read_bytes().split()
        ]
        yield pid, int(status.partition("VmHWM:")[2].split()[0])
    except (OSError, IndexError):  # it has just ended
        return
    for child in children:
        yield from _high_water_marks(int(child))


def ratios(folder: Path) -> Iterator[Ratio]:
    python = (
        _OWN or fitting.checked_environment(as_simulated(parse_profile("RTX 4090"))).interpreter.executable
    )
    small, large = folder / "8b.json", folder / "70b.json"
    small.write_text(json.dumps(MODELS["Llama 3.1 8B"]), encoding="utf-8")
    large.write_text(json.dumps(MODELS["Llama 3.3 70B"]), encoding="utf-8")
    importing = partial(_run, [str(python), "-c", _IMPORTS], HF_HUB_OFFLINE="1")
    answers = [partial(_run, _fit(small, *question)) for question in _QUESTIONS.values()]
    imports, *times = best_times(importing, *answers)
    for name, seconds in zip(_QUESTIONS, times):
        yield Ratio(f"{name}, against importing the libraries", seconds, imports, 2.5)
    ram = _peak_ram(_fit(large, "H100", "--method", "qlora", "--checkpointing"))
    yield Ratio("RAM for QLoRA of a 70B model", ram, 4, 1, "GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        raise SystemExit(report(ratios(Path(scratch))))
