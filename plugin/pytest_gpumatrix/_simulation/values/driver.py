"""What the simulated driver tells this package, and what this package writes into its ledger."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from functools import wraps
from types import FrameType
from typing import Any

import torch

#: Among the touched addresses, it means that any memory may have been written.
ANYWHERE = 0

_library = ctypes.PyDLL(None)
_OWN_FOLDERS = (os.path.dirname(__file__) + os.sep, os.path.dirname(torch.__file__) + os.sep, "<frozen")

#: While this is on for a thread, the driver leaves the effects of its launches and copies to this package.
in_operator = _library.gpumatrix_in_operator
touched_count = ctypes.c_size_t.in_dll(_library, "gpumatrix_touched_count")
_library.gpumatrix_take_touched.restype = ctypes.c_size_t


def take_touched() -> list[int]:
    """The addresses given to kernels that ran outside an operator, such as Triton's or an extension's."""
    room = touched_count.value
    addresses = (ctypes.c_size_t * room)()
    return list(addresses[: _library.gpumatrix_take_touched(addresses, ctypes.c_size_t(room))])


def note_made_up_read(may_be_size: bool) -> None:
    """Names the innermost line outside torch. Where autograd's thread has none, the main thread's."""
    frame = _outside_torch(sys._getframe())
    frame = frame or _outside_torch(sys._current_frames().get(threading.main_thread().ident or 0))
    where = f"{_short(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else "torch"
    _library.gpumatrix_note_made_up_read(os.fsencode(where), int(may_be_size))


def note_doubt(text: str) -> None:
    _library.gpumatrix_note_doubt(text.encode(errors="replace"))


def doubting_errors(function: Callable[..., None]) -> Callable[..., None]:
    """A failure to work out values is the simulation's own, and must not look like the program's."""

    @wraps(function)
    def guarded(*arguments: Any) -> None:
        try:
            function(*arguments)
        except Exception as error:
            if str(error).startswith("CUDA "):  # an assertion in a kernel, or a lack of memory
                raise
            note_doubt(f"the simulation could not give torch's tensors their values: {error!r}")

    return guarded


def _outside_torch(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_code.co_filename.startswith(_OWN_FOLDERS):
        frame = frame.f_back
    return frame


def _short(path: str) -> str:
    """The path below the deepest folder that modules are imported from, which names no user's home."""
    folders = [os.path.join(entry, "") for entry in map(str, sys.path) if entry]
    below = [path[len(folder) :] for folder in folders if path.startswith(folder)]
    return min(below, key=len, default=os.path.basename(path))
