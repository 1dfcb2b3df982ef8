"""Notices launches. Triton may be imported before torch, or without it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial, wraps
from types import ModuleType
from typing import Any

from .interpreting import interpret, interpret_tuned


def serve_triton(jit: ModuleType) -> None:
    if not hasattr(jit.JITFunction, "run"):
        return  # in Triton 2.0 each kernel has its own, and its results simply stay made up
    real = jit.JITFunction.run

    @wraps(real)
    def run(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        compiled = real(kernel, *args, **kwargs)
        if not kwargs.get("warmup"):
            _estimate(kernel, [*args, *kwargs.values()], partial(interpret, kernel, args, kwargs))
        return compiled

    jit.JITFunction.run = run


def serve_inductor(heuristics: ModuleType) -> None:
    real = heuristics.CachingAutotuner.run

    @wraps(real)
    def run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        returned = real(tuner, *args, **kwargs)
        _estimate(tuner, args, partial(interpret_tuned, tuner, args))
        return returned

    heuristics.CachingAutotuner.run = run


def _estimate(kernel: Any, arguments: Sequence[Any], work: Callable[[], None]) -> None:
    if "torch" in sys.modules:
        from .estimates import estimate

        estimate(kernel, arguments, work)
