"""Gives compilers caches of their own under a profile, so that a user's are neither read nor filled."""

from __future__ import annotations

from collections.abc import Mapping

from .._core import cache_folder
from .._core.hardware import Profile
from .errors import EmulationError

_FOLDERS = {
    "GPUMATRIX_PTX": "ptx",  # the source of each cubin in the others; see preload/code/compilers.c
    "CUDA_CACHE_PATH": "driver",
    "CUPY_CACHE_DIR": "cupy",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",
    "NUMBA_CACHE_DIR": "numba",
    "PYTORCH_KERNEL_CACHE_PATH": "jiterator",
    "TORCH_EXTENSIONS_DIR": "extensions",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "VLLM_CACHE_ROOT": "vllm",
}
#: Caches that are on only where their folder is named.
_OPTIONAL_FOLDERS = {"JAX_COMPILATION_CACHE_DIR": "jax"}
_LARGEST_DRIVER_CACHE = 4 * 2**30  # whole libraries are compiled from PTX


def cache_variables(profile: Profile, environment: Mapping[str, str]) -> dict[str, str]:
    """A simulation's are kept apart, since its tuners choose by made-up times."""
    assert profile.cc
    root = cache_folder() / ("simulated" if profile.simulated else "emulated") / profile.cc.sm
    named = {name: folder for name, folder in _OPTIONAL_FOLDERS.items() if name in environment}
    variables = {"CUDA_CACHE_MAXSIZE": str(_LARGEST_DRIVER_CACHE)}
    for name, folder in {**_FOLDERS, **named}.items():
        path = root / folder
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise EmulationError(f"cannot create {path} (see GPUMATRIX_CACHE): {error.strerror}") from None
        variables[name] = str(path)
    return variables
