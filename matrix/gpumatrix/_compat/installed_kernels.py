"""Which cards the packages of an environment hold kernels for, as a run record keeps it."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterable, Mapping, Sequence

from packaging.utils import canonicalize_name
from packaging.version import Version

from pytest_gpumatrix._core import CAPABILITIES
from pytest_gpumatrix._core.hardware import this_os
from pytest_gpumatrix._core.records import Kernels, installed_packages

from .._binaries import file_name, installed_code
from .fit import Host, runs_on


def installed_kernels(
    search_path: Sequence[str],
    packages: Iterable[str],
    driver: Version | str | None = None,
    environ: Mapping[str, str] = os.environ,
) -> dict[str, Kernels]:
    """`search_path` is that environment's `sys.path`, and `environ` the variables that it runs with.

    What cannot be known is left out, never guessed: a package that is absent, unreadable or keeps its
    libraries elsewhere, and a capability whose answer hangs on an unknown CUDA version. A CPU build runs
    on no card, and its `library` is empty.
    """
    torch = installed_packages(search_path).get("torch")
    torch_cuda = torch.cuda if torch else None
    driver_version = Version(str(driver)) if driver else None
    kernels = {}
    for name in map(canonicalize_name, packages):
        if package := installed_code(name, search_path, torch_cuda):
            hosts = (
                Host(cc, this_os(), driver_version, torch_cuda, platform.machine()) for cc in CAPABILITIES
            )
            fits = {str(host.cc): runs_on(package, host, environ) for host in hosts}
            runs: dict[str, str] = {cc: fit.runs for cc, fit in fits.items() if fit.runs != "unknown"}
            if runs:
                kernels[str(name)] = Kernels(file_name(fits[str(CAPABILITIES[-1])].binary or ""), runs)
    return kernels
