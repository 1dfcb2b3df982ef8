"""Does this build run on this card? Every command and page asks here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from packaging.version import Version

from pytest_gpumatrix._core import CAPABILITIES, Capability, can_prefetch
from pytest_gpumatrix._core.facts import (
    DriverFloor,
    Floor,
    Library,
    Situation,
    driver_floor,
    in_range,
    library_of,
    parse_version,
    ptx_driver_floor,
    takes_desktop_cubins,
    toolkit_range,
)

from .._binaries import GpuCode, Loading, PackageCode, file_name
from .catalogue import Build, find_build

Runs = Literal["native", "jit", "partly", "no", "unknown"]
WORST_FIRST: tuple[Runs, ...] = ("no", "unknown", "partly", "jit", "native")
#: What a `Fit` rests on.
Basis = Literal["scan", "catalogue", "build settings", "library entry", "nothing"]
_BASIS_IN_WORDS: dict[Basis, str] = {
    "scan": "a scan of its files",
    "catalogue": "the kernel catalogue's scan of that wheel",
    "build settings": "PyTorch's published build settings; the wheel was not scanned",
    "library entry": "the library's documented limits",
    "nothing": "neither a scan nor the kernel catalogue tells",
}


class Host(NamedTuple):
    """The card, and what is known around it. Whatever is None rules nothing out."""

    cc: Capability
    os: str | None = None  # linux, windows or wsl
    driver: Version | None = None
    torch_cuda: str | None = None  # the CUDA release of the torch beside it, or "cpu"
    processor: str = "x86_64"
    card: str = ""  # its name: some cards lack what others of their capability have
    chosen_cuda: str | None = None  # for a library with a binary for each CUDA release: the one it loads


@dataclass(frozen=True)
class Fit:
    runs: Runs
    why: str  # a clause about the package, such as "libtorch_cuda.so holds no cubin or PTX for it"
    basis: Basis
    #: Its main job can be done. So it is for `partly` where only features, or special kernels, are lost.
    usable: bool = False
    lost: tuple[str, ...] = ()  # features
    binary: str | None = None  # the path of the essential binary that decided
    floor: Floor | None = None  # the floor that decided, with its source and what to use instead

    @property
    def source(self) -> str:
        return _BASIS_IN_WORDS[self.basis]


def runs_on(build: Build | PackageCode, host: Host, environ: Mapping[str, str] | None = None) -> Fit:
    """For a build of the catalogue, or a package that was scanned. `environ` is what it runs with.

    This is inspection: `native` says that the code is there, never that it works.
    """
    if isinstance(build, Build):
        return _catalogued(build, _as_far_as_it_matters(host, build))
    return _judge(build, host, "scan", environ or {})


@lru_cache(maxsize=65536)
def release_runs_on(name: str, version: str, host: Host) -> Fit:
    """For a name and version alone: by the catalogue's very build, or else by the library's entry."""
    build = host.os and find_build(name, version, host.os, host.torch_cuda, host.processor)
    return runs_on(build, host) if build else entry_runs_on(name, version, host)


def entry_runs_on(name: str, version: str | None, host: Host) -> Fit:
    """For a build that nobody scanned, such as a checkout or a package that is compiled on install."""
    return _judge(PackageCode(name, version, {}), host, "nothing", {})


def _as_far_as_it_matters(host: Host, build: Build) -> Host:
    """Only a floor asks for the card's name, so without one all cards of a capability share an answer."""
    card = host.card if build.code.entry and build.code.entry.floors else ""
    cuda = build.cuda or host.torch_cuda
    return Host(host.cc, host.os or build.os, host.driver, cuda, build.processor, card, host.chosen_cuda)


@lru_cache(maxsize=65536)
def _catalogued(build: Build, host: Host) -> Fit:
    return _judge(build.code, host, "catalogue" if build.scanned else "build settings", {})


def _judge(package: PackageCode, host: Host, basis: Basis, environ: Mapping[str, str]) -> Fit:
    entry = package.entry
    if entry and host.os and not entry.exists_on(host.os):
        return Fit("no", f"it exists for {' and '.join(entry.systems)} only", "library entry")
    unmet = list(_unmet_floors(entry, package.version, host)) if entry else []
    if floor := next((floor for floor in unmet if not floor.feature), None):
        return Fit("no", floor.why, "library entry", floor=floor)
    fit = _main_job(package, host, basis, environ)
    if fit.runs == "no":
        return fit
    losses = {floor.feature: floor.why for floor in unmet}
    for path, feature in package.optional.items():
        if _by_binary(package, path, host, basis).runs == "no":
            is_namesake = file_name(path) == file_name(fit.binary or "")
            name = "/".join(path.split("/")[-2:]) if is_namesake else file_name(path)
            losses.setdefault(feature, f"{name} holds no cubin or PTX for it")
    if not losses:
        return fit
    lost = "; ".join(f"{feature} is lost: {why}" for feature, why in losses.items())
    runs: Runs = "unknown" if fit.runs == "unknown" else "partly"
    return replace(
        fit, runs=runs, why=f"{fit.why}; {lost}", lost=tuple(losses), floor=next(iter(unmet), None)
    )


def _unmet_floors(entry: Library, version: str | None, host: Host) -> Iterator[Floor]:
    situation = Situation(host.os, host.cc, host.card, prefetch=can_prefetch(host.cc, host.os))
    for floor in entry.floors:
        unmet = {each.key for each in floor.needs.unmet(situation)} - (set() if host.os else {"os"})
        if (
            floor.cuda
            and host.driver
            and floor.cuda_for.holds(situation)
            and driver_floor(floor.cuda, host.os).met_by(host.driver) is False
        ):
            unmet.add("driver")
        if unmet and in_range(version or "", floor.versions):
            yield floor


def _main_job(package: PackageCode, host: Host, basis: Basis, environ: Mapping[str, str]) -> Fit:
    entry = package.entry
    if entry and entry.is_toolkit:
        return _by_toolkit(package.version, host.cc)
    if basis == "nothing":
        return _without_a_scan(package.name, host)
    if package.cuda_versions:
        cuda = host.chosen_cuda or package.cuda_beside(host.torch_cuda, environ)
        return _by_cuda(package, cuda, host, basis) if cuda else _by_every_cuda(package, host, basis)
    if paths := package.essential(host.cc):
        fits = (_by_binary(package, path, host, basis) for path in paths)
        return min(fits, key=lambda fit: (WORST_FIRST.index(fit.runs), fit.usable))
    if entry and entry.gpu_code == "run-time":
        return _COMPILED_AT_RUN_TIME
    if entry and entry.essential and in_range(package.version or "", entry.essential_in):
        return Fit("no", "this build holds no CUDA code", basis)
    return Fit("native", "its main job needs no GPU code of its own", basis, usable=True)


_COMPILED_AT_RUN_TIME = Fit("jit", "it compiles its kernels for the card as it runs", "library entry", True)


def _without_a_scan(name: str, host: Host) -> Fit:
    entry = library_of(name)
    if entry and entry.gpu_code == "none":
        return Fit("native", "its main job needs no GPU code of its own", "library entry", usable=True)
    if entry and entry.gpu_code == "run-time":
        return _COMPILED_AT_RUN_TIME
    if name == "torch" and host.torch_cuda == "cpu":
        return Fit("no", "this build holds no CUDA code", "library entry")
    toolkits, cuda = toolkit_range(host.cc), parse_version(host.torch_cuda or "")
    follows_torch = name == "torch" or (entry is not None and entry.binary_per_cuda is not None)
    if follows_torch and cuda and toolkits and toolkits.last and cuda > toolkits.last:
        return Fit("no", f"CUDA {cuda} cannot build for {host.cc}", "library entry")
    if entry and entry.gpu_code == "install-time":
        return Fit("unknown", "it is compiled where it is installed", "nothing")
    return Fit("unknown", "this build was not scanned", "nothing")


def _by_toolkit(version: str | None, cc: Capability) -> Fit:
    release, toolkits = parse_version(version or ""), toolkit_range(cc)
    if release is None or toolkits is None:
        return Fit("unknown", f"it is not known which CUDA releases build for {cc}", "nothing")
    if toolkits.holds(release):
        return _COMPILED_AT_RUN_TIME
    return Fit("no", f"CUDA {release.major}.{release.minor} cannot build for {cc}", "library entry")


def _by_cuda(package: PackageCode, cuda: str, host: Host, basis: Basis) -> Fit:
    if paths := package.essential(host.cc, cuda):
        return _by_binary(package, paths[0], host, basis)
    if cuda == "cpu":
        return Fit("no", "the torch beside it is a CPU build", basis)
    others = ", ".join(version for version in package.cuda_versions if version != cuda) or cuda
    return Fit(
        "no", f"it has no library for CUDA {cuda} and this card; its others are for CUDA {others}", basis
    )


def _by_every_cuda(package: PackageCode, host: Host, basis: Basis) -> Fit:
    """Where nothing tells which binary it loads, there is an answer only if they all give the same."""
    fits = {cuda: _by_cuda(package, cuda, host, basis) for cuda in package.cuda_versions}
    if len(fits) == 1:
        return next(iter(fits.values()))
    versions: dict[Runs, list[str]] = {}
    for cuda, fit in fits.items():
        versions.setdefault(fit.runs, []).append(cuda)
    why = "; ".join(f"{runs} with CUDA {', '.join(each)}" for runs, each in versions.items())
    if len(versions) > 1:
        return Fit("unknown", why, basis)
    return Fit(next(iter(versions)), why, basis, all(fit.usable for fit in fits.values()))


def _by_binary(package: PackageCode, path: str, host: Host, basis: Basis) -> Fit:
    fit = _by_fatbins(package, path, host, basis)
    cuda = parse_version(host.chosen_cuda or host.torch_cuda or "")
    if fit.runs != "native" and host.processor == "aarch64" and cuda and takes_desktop_cubins(host.cc, cuda):
        below = [cc for cc in CAPABILITIES if cc.major == host.cc.major and cc < host.cc and not cc.is_tegra]
        fits = [_by_fatbins(package, path, host._replace(cc=cc), basis) for cc in below[-1:]]
        return max([fit, *fits], key=lambda each: WORST_FIRST.index(each.runs))
    return fit


def _by_fatbins(package: PackageCode, path: str, host: Host, basis: Basis) -> Fit:
    code = package.libraries[path]
    if package.entry and package.entry.kernels_per_architecture:
        code = code.widest_kernels
    general = code.general_kernels
    runs = code.runs(host.cc, host.driver)
    if (
        runs == "jit"
        and host.driver
        and (floor := _driver_for_jit(code, host.cc)).met_by(host.driver) is None
    ):
        return Fit("unknown", f"the PTX in {file_name(path)} needs {floor}", basis, binary=path)
    usable = general.runs(host.cc, host.driver) in ("native", "jit")
    return Fit(runs, _why(code, file_name(path), runs, host, usable), basis, usable, binary=path)


def _why(code: GpuCode, name: str, runs: Loading, host: Host, usable: bool) -> str:
    loads = code.loads(host.cc, host.driver)
    if loads["no"] and code.loads(host.cc)["no"] < loads["no"]:
        return f"the PTX in {name} needs {_driver_for_jit(code, host.cc)}"
    if runs == "native":
        return f"{name} holds cubins for it"
    if runs == "partly":
        share = f"{loads['no']} of the {loads.total()} fatbins in {name}"
        weight = (
            "that matters only if their kernels are called" if usable else "its main kernels are among them"
        )
        return f"{share} hold nothing for it; {weight}"
    if runs == "no":
        return f"{name} holds no cubin or PTX for it"
    driver = _driver_for_jit(code, host.cc)
    needs = f", which needs {driver}" if driver and not host.driver else ""
    return f"the driver compiles the PTX in {name} on first use{needs}"


def _driver_for_jit(code: GpuCode, cc: Capability) -> DriverFloor:
    """The oldest driver with which as many fatbins load as with any."""
    images = {image for fatbin in code.fatbins + code.objects for image in fatbin}
    *older, newest = sorted({ptx_driver_floor(image.ptx_version) for image in images})
    return next((floor for floor in older if code.loads(cc, floor.version) == code.loads(cc)), newest)
