"""Steady GPU times, by which two stacks can be compared on one card."""

from __future__ import annotations

import os
from collections.abc import Callable

import pytest

from pytest_gpumatrix import timing

_WARM_UP_CALLS = 20
_SAMPLES = 21
_CALLS_A_SAMPLE = 5  # an event resolves about half a microsecond, and itself takes a few


def timed_shape(request: pytest.FixtureRequest) -> tuple[int, int]:
    """On a GPU a projection of a 7B model, so that its time means something. A CPU gets a small one."""
    on_gpu = request.getfixturevalue("device").type == "cuda" and not request.getfixturevalue("gpu").simulated
    return (4096, 4096) if on_gpu else (512, 256)


def time_on_gpu(request: pytest.FixtureRequest, name: str, work: Callable[[], object]) -> None:
    """Records the milliseconds of one call. Does nothing on the CPU, under a profile, or if told not to."""
    import torch

    if request.getfixturevalue("device").type != "cuda" or request.getfixturevalue("gpu").emulated:
        return
    if os.environ.get("GPUMATRIX_NO_TIMINGS") == "1":
        return
    for _ in range(_WARM_UP_CALLS):
        work()
    samples = []
    for _ in range(_SAMPLES):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize()
        start.record()
        for _ in range(_CALLS_A_SAMPLE):
            work()
        end.record()
        end.synchronize()
        samples.append(start.elapsed_time(end) / _CALLS_A_SAMPLE)
    timing(name, samples)
