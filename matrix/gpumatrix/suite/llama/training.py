"""Runs `llama-finetune` on the tiny model and reads what it did from its output."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sysconfig
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from .tiny_model import CONTEXT, read_weights

EPOCHS = 3
_TEXT = "the-quick-brown-fox-jumps-over-the-lazy-dog." * 16  # a token a letter: three steps an epoch
_TIME_LIMIT = 120  # seconds; the program would outlive a worker that was killed for hanging

# The bar is redrawn at each step. Its last state has the epoch's mean loss.
_EPOCH_LOSS = re.compile(r"data=(\d+)/\1 loss=(-?[\d.]+|-?nan|-?inf)")
# The scheduler's listing, for the operations that only training has: gradients and weight updates.
_TRAINING_NODE = re.compile(r"node # *\d+ \( *(?:OUT_PROD|OPT_STEP_\w*)\):[^[\n]*\[ *(\w+)")
_WEIGHT_BUFFER = re.compile(r"(\w+) model buffer size = *([\d.]+) MiB")


@dataclass(frozen=True)
class Training:
    losses: list[float]  # of each epoch
    operations: Counter[str]  # back end -> how many training operations it was given
    weight_mib: dict[str, float]  # buffer type -> size

    @classmethod
    def from_output(cls, output: str) -> Training:
        return cls(
            [float(loss) for _, loss in _EPOCH_LOSS.findall(output)],
            Counter(_TRAINING_NODE.findall(output)),
            {name: float(size) for name, size in _WEIGHT_BUFFER.findall(output)},
        )


def find_program() -> str:
    """The environment's own comes first, whether or not the environment is activated."""
    program = shutil.which("llama-finetune", path=sysconfig.get_path("scripts")) or shutil.which(
        "llama-finetune"
    )
    return program or pytest.skip("llama-finetune is not on the PATH")


def list_devices(program: str) -> str:
    return _run([program, "--list-devices"], {})


def train(program: str, model: Path, trained: Path, device: str | None) -> Training:
    """`device` is llama.cpp's name for a card, or None for the CPU."""
    text = trained.with_suffix(".txt")
    text.write_text(_TEXT, encoding="utf-8")
    command = [program, "--model", str(model), "--file", str(text), "-o", str(trained), "--verbose"]
    command += ["-c", str(CONTEXT), "-b", str(CONTEXT), "-ub", str(CONTEXT), "--threads", "1"]
    command += ["--epochs", str(EPOCHS), "--learning-rate", "1e-4", "--val-split", "0"]
    command += ["--device", device or "none", "--n-gpu-layers", "999" if device else "0"]
    hidden = {} if device else {"CUDA_VISIBLE_DEVICES": "-1"}
    return Training.from_output(_run(command, {"GGML_SCHED_DEBUG": "2", **hidden}))


def weight_change(model: Path, trained: Path) -> Any:
    """What training added to the weights, as one vector."""
    import numpy

    before, after = read_weights(model), read_weights(trained)
    return numpy.concatenate([(after[name] - weight).ravel() for name, weight in before.items()])


def _run(command: list[str], settings: dict[str, str]) -> str:
    done = subprocess.run(
        command,
        env={**os.environ, "GGML_NO_BACKTRACE": "1", **settings},  # or an abort starts a debugger
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=_TIME_LIMIT,
        check=False,
    )
    if done.returncode:
        cause = re.search(r"GGML_ASSERT.*|CUDA error.*|\berror\b.*", done.stdout)
        summary = f"llama-finetune ended with status {done.returncode}" + (f": {cause[0]}" if cause else "")
        lines = [line for line in done.stdout.splitlines() if line.strip() and "node #" not in line]
        pytest.fail("\n".join([summary, *lines[-30:]]), pytrace=False)
    return done.stdout
