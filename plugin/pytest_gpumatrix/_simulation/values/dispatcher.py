"""Puts this package between torch's dispatcher and its CUDA code.

A registered kernel serves every thread, autograd's included, sees the operators that others are composed of,
and is invisible to the program. A dispatch mode is none of these.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

import torch

from . import driver

#: These move no values, or make tensors that are not plain arrays, or (`pow`) get a number that lies on the
#: card, which torch cannot pass to Python. What their own kernels write is made up, as with any other kernel.
_LEFT_ALONE = re.compile(
    r"empty|set_|is_|record_stream|_efficientzerotensor|_pin_memory|_use_cudnn|_fused_sdp_choice|_chunk_grad"
    r"|_cudnn_init_dropout_state|.*sparse|.*nested|quantize_|_make_per_|_empty|pow\.Tensor_Tensor_out"
)
#: Their code is the same for all devices, and it launches kernels itself.
_SHARED_BY_DEVICES = ("copy_",)

_registrations: list[Any] = []  # torch removes a library's kernels when the library is collected
_switch_dynamo: Callable[[Any], Any] | None = None


def serve_torch(cuda: ModuleType) -> None:
    """A process that never starts CUDA, such as a worker of a DataLoader, pays nothing."""
    cuda._lazy_call(driver.doubting_errors(_register))


def hide_from_dynamo(eval_frame: ModuleType) -> None:
    """Under `torch.compile`, Dynamo would try to compile every Python function that an operator calls."""
    global _switch_dynamo  # noqa: PLW0603
    eval_frame.skip_code(Entry.__call__.__code__)
    _switch_dynamo = torch._C._dynamo.eval_frame.set_eval_frame


class Entry:
    """A way into this package, on which Dynamo and the program's `__torch_function__` hooks are off."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        switch = _switch_dynamo
        compiler = switch(None) if switch else None
        try:
            with torch._C.DisableTorchFunction():
                return self._function(*args, **kwargs)
        except Exception as error:  # on a card, this package's frames would not be in the traceback
            raise error.with_traceback(None) from error.__cause__
        finally:
            if switch:
                switch(compiler)


def _register() -> None:
    library = torch.library.Library("aten", "IMPL")
    _registrations.append(library)
    known_before = set(torch.library._impls)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        for name in _operators():
            if hasattr(torch.library, "get_kernel"):
                replaced = torch.library.get_kernel(f"aten::{name}", "CUDA")
                entry = Entry(partial(_in_place_of_cuda, name, replaced))
                library.impl(name, entry, "CUDA", with_keyset=True, allow_override=True)
            elif not _has_kernel(name, "BackendSelect"):
                library.impl(name, Entry(partial(_before_any_device, name)), "BackendSelect")
        if hasattr(torch.library, "get_kernel") and torch.distributed.is_available():
            _register_collectives()
    torch.library._impls.intersection_update(known_before)  # so that the program may still override them


def _register_collectives() -> None:
    from . import collectives

    library = torch.library.Library("c10d", "IMPL")
    _registrations.append(library)
    for name in collectives.OPERATORS:
        entry = Entry(partial(collectives.run, torch.library.get_kernel(f"c10d::{name}", "CUDA")))
        library.impl(name, entry, "CUDA", with_keyset=True, allow_override=True)


def _operators() -> list[str]:
    with_cuda_code = set(torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"))
    names = list(_SHARED_BY_DEVICES)
    for schema in torch._C._jit_get_all_schemas():
        name = f"{schema.name}.{schema.overload_name}".rstrip(".")
        if name in with_cuda_code and name.startswith("aten::"):
            is_view = any(each.alias_info and not each.alias_info.is_write for each in schema.returns)
            if not is_view and not _LEFT_ALONE.match(name[6:]):
                names.append(name[6:])
    return list(dict.fromkeys(names))


@cache
def _running(name: str) -> tuple[Any, Callable[..., Any]]:
    from .running import run
    from .schema import Operator

    packet, _, overload = name.partition(".")
    return Operator(getattr(getattr(torch.ops.aten, packet), overload or "default")), run


def _in_place_of_cuda(name: str, replaced: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    operator, run = _running(name)
    return run(operator, partial(replaced.call_boxed, keys), args, kwargs)


def _before_any_device(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Before 2.9 torch cannot call a replaced kernel, so this sits one step above all devices' code."""
    from .cpu import numbers_as_tensors

    operator, run = _running(name)
    device = _device_key((*args, *kwargs.values()))
    if torch._C._meta_in_tls_dispatch_include():  # the compiler's fake tensors, which claim to be on the card
        if shapes_only := operator.overload.py_kernels.get(torch._C.DispatchKey.Meta):
            return shapes_only(*args, **kwargs)
        device = torch._C.DispatchKey.Meta
    kernel = partial(operator.overload._op_dk, _key_with_kernel(name, device))
    if device == torch._C.DispatchKey.CUDA:
        return run(operator, kernel, args, kwargs)
    if not torch._C._should_allow_numbers_as_tensors(operator.name):
        args = numbers_as_tensors(operator, args)
    return kernel(*args, **kwargs)


def _device_key(values: tuple[Any, ...]) -> Any:
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
    for value in values:
        for each in value if isinstance(value, (list, tuple)) else (value,):
            if isinstance(each, torch.Tensor):
                keys = keys | torch._C._dispatch_keys(each)
    devices = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)
    return (keys & devices).highestPriorityTypeId()


@cache
def _key_with_kernel(name: str, device: Any) -> Any:
    composites = ("ExplicitAutogradNonFunctional", "ExplicitAutograd", "ImplicitAutograd")
    for key in (device, *(torch._C._dispatch_key_parse(f"Composite{each}") for each in composites)):
        if _has_kernel(name, key):
            return key
    backend = torch._C._dispatch_key_name(device)
    raise NotImplementedError(f"Could not run 'aten::{name}' with arguments from the '{backend}' backend.")


def _has_kernel(name: str, key: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key))
