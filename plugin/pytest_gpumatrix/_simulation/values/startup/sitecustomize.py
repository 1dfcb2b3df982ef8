"""Python imports this at start-up, because a simulation puts its folder first on PYTHONPATH."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow every Python that the program starts
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_gpumatrix_values"
#: After the import of each of these modules, this function of the package is called with the module.
#: All are submodules, since a finder that is put first later, as by `gpumatrix run`, takes top-level ones.
_HOOKS = {
    "torch.cuda": "dispatcher.serve_torch",
    "torch._dynamo.eval_frame": "dispatcher.hide_from_dynamo",
    "torch._inductor.runtime.triton_heuristics": "triton.launches.serve_inductor",
    "triton.runtime.jit": "triton.launches.serve_triton",
    "bitsandbytes.cextension": "bitsandbytes.calls.serve_library",
}


def _call_hook(module: ModuleType) -> None:
    import ctypes
    from importlib import import_module, util

    card = ctypes.CDLL(None)
    if not hasattr(card, "gpumatrix_in_operator"):
        return  # a child that was started without the simulated card
    if _PACKAGE not in sys.modules:
        start = os.path.join(os.path.dirname(_FOLDER), "__init__.py")
        spec: Any = util.spec_from_file_location(_PACKAGE, start)
        sys.modules[_PACKAGE] = util.module_from_spec(spec)
    place, _, function = _HOOKS[module.__name__].rpartition(".")
    try:
        getattr(import_module(f"{_PACKAGE}.{place}"), function)(module)
    except Exception as error:  # it is not the program's
        text = f"the simulation cannot serve this release of {module.__name__}: {error!r}"
        card.gpumatrix_note_doubt(text.encode(errors="replace"))


class _HookedLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _call_hook(module)


class _HookFinder:
    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        if name not in _HOOKS:
            return None
        finders: list[Any] = sys.meta_path
        for finder in finders[finders.index(cls) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                spec.loader = spec.loader and _HookedLoader(spec.loader)
                found: ModuleSpec = spec
                return found
        return None


def _import_hidden_sitecustomize() -> None:
    """Python imports only the first `sitecustomize` on its path, and the user may have another."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _HookFinder)
    _import_hidden_sitecustomize()
