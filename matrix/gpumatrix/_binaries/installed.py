"""Which cards the packages of an environment hold kernels for."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.utils import canonicalize_name
from packaging.version import Version

from pytest_gpumatrix._core import CAPABILITIES, cache_folder
from pytest_gpumatrix._core.hardware import this_os
from pytest_gpumatrix._core.records import Kernels, find_distribution, installed_packages
from pytest_gpumatrix._version import __version__

from .._base import UserError, replace_file
from .code import GpuCode
from .library import is_library_name, loads_on, scan_library
from .package import MAIN_LIBRARIES, MODULES, PackageCode, file_name, is_main_library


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
        try:
            package = _installed_package(name, search_path, torch_cuda)
        except UserError:
            continue  # importing it will fail, and say more than a scan can
        if package is None:
            continue
        cuda = package.cuda_beside(torch_cuda, environ)
        runs = {
            str(cc): verdict for cc in CAPABILITIES if (verdict := package.runs(cc, cuda, driver_version))
        }
        if runs:
            kernels[str(name)] = Kernels(
                file_name(package.main_library(CAPABILITIES[-1], cuda) or ""), dict(runs)
            )
    return kernels


def _installed_package(name: str, search_path: Sequence[str], torch_cuda: str | None) -> PackageCode | None:
    distribution = find_distribution(name, search_path)
    if distribution is None:
        return None
    if name not in MAIN_LIBRARIES:
        files = [Path(str(file.locate())) for file in distribution.files or () if is_library_name(file.name)]
    elif folder := _package_folder(MODULES[name], distribution, search_path):
        files = [
            path for path in (*folder.glob("*"), *folder.glob("lib/*")) if is_main_library(name, path.name)
        ]
    else:
        return None
    loadable = [path for path in files if loads_on(this_os(), path.name)]
    libraries = {path.as_posix(): code for path in sorted(loadable) if (code := _cached_scan(path))}
    linked_from_elsewhere = {"torch": torch_cuda != "cpu" and not libraries, "llama-cpp-python": not files}
    return None if linked_from_elsewhere.get(name) else PackageCode(name, distribution.version, libraries)


def _package_folder(
    module: str, distribution: metadata.Distribution, search_path: Sequence[str]
) -> Path | None:
    """Where `import module` would lead, through an editable install too."""
    places = [Path(entry) for entry in search_path]
    with contextlib.suppress(ValueError, LookupError, TypeError):
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if origin["dir_info"]["editable"]:
            places.append(Path(url2pathname(urlsplit(origin["url"]).path)))
    return next((place / module for place in places if (place / module / "__init__.py").is_file()), None)


def _cached_scan(path: Path) -> GpuCode:
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    identity = (__version__, str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    entry = cache_folder() / "scans" / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]}.json"
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        kept = json.loads(entry.read_bytes())
        return GpuCode.from_json(kept["code"], kept["size"])
    code = scan_library(path)
    with contextlib.suppress(UserError):  # a read-only cache only costs time
        replace_file(entry, json.dumps({"code": code.to_json(), "size": code.size}))
    return code
