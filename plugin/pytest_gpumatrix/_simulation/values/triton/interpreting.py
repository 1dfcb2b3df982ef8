"""Runs Triton's interpreter straight on the card's memory. It changes Triton, so it is for a forked child."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Any

# Work is counted and not timed, so that a launch gets the same values on any machine and under any load.
_MOST_STEPS = 200_000  # of one launch; they take some seconds
_ELEMENTS_PER_STEP = 4096


def interpret_tuned(tuner: Any, args: tuple[Any, ...]) -> None:
    config = tuner.launchers[0].config
    kernel = tuner.fn if tuner.fn.fn else tuner._reload_kernel().fn  # a worker compiled it
    args, grid = tuner._interpret_args_grid(args, config)
    interpret(kernel, args, {**config.kwargs, "grid": grid})


def interpret(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    import torch

    interpreter: Any = import_module("triton.runtime.interpreter")
    interpreter.GridExecutor._init_args_hst = lambda _, args, kwargs: (args, kwargs)
    interpreter.GridExecutor._restore_args_dev = lambda *_: None
    interpreter._patch_lang_tensor = partial(_with_loop_bounds, interpreter._patch_lang_tensor)
    _limit_steps(interpreter.TensorHandle)
    jit: Any = import_module("triton.runtime.jit")
    jit.JITFunction.__call__ = lambda called, *a, **k: interpreter.InterpretedFunction(called.fn)(*a, **k)
    for name in ("triton.language.extra.libdevice", "triton.language.extra.cuda.libdevice"):
        libdevice = import_module(name)
        for function in set(dir(libdevice)) & set(dir(torch.Tensor)) & set(torch.__all__):
            setattr(libdevice, function, partial(_with_torch, function))
    interpreter.InterpretedFunction(kernel.fn).run(*args, **{**kwargs, "warmup": False})


def _limit_steps(handle: Any) -> None:
    """Each value that the interpreter makes is a step, and a large one is several."""
    real, steps = handle.__init__, 0

    def counted(value: Any, *args: Any, **kwargs: Any) -> None:
        nonlocal steps
        real(value, *args, **kwargs)
        steps += 1 + getattr(value.data, "size", 1) // _ELEMENTS_PER_STEP
        if steps > _MOST_STEPS:
            raise SystemExit

    handle.__init__ = counted


def _with_loop_bounds(patch: Any, tensor: Any, *others: Any) -> None:
    """The interpreter turns a loop's bound into a number in a way that NumPy 2.4 refuses."""
    patch(tensor, *others)
    tensor.__index__ = lambda bound: int(bound.handle.data.item())


def _with_torch(function: str, first: Any, *others: Any) -> Any:
    """The interpreter lacks NVIDIA's library of mathematical functions."""
    import torch

    values = [
        torch.tensor(each.handle.data if hasattr(each, "handle") else each, device="cpu")
        for each in (first, *others)
    ]
    result = getattr(torch, function)(*values).to(values[0].dtype).numpy()
    return type(first)(type(first.handle)(result, first.handle.dtype), first.type)
