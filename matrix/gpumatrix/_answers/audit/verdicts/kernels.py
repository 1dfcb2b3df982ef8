"""Whether one package's own GPU code serves a card, an OS and a driver."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from pytest_gpumatrix._core.facts import RELEASES, Library, driver_floor, library_of

from ...._binaries import PackageCode
from ...._compat import COMPANIONS, Fit, Host, entry_runs_on, runs_on
from ...._compat.catalogue import Build, builds
from .content import Content, is_asked_for
from .model import Obstacle, PackageVerdict, Proof, Remedy

_PROOF_WITHOUT_FILES: dict[str, Proof] = {
    "library entry": "library entry",
    "build settings": "build settings",
}


def by_kernels(content: Content, host: Host, torch: Content | None) -> PackageVerdict:
    pin, entry, proof = content.pin, library_of(content.pin.name), content.proof
    if pin.kind == "absent":
        evidence = "the files that the index lists"
        return PackageVerdict(pin.name, pin.version, "blocked", pin.problem, evidence, remedy="marker")
    if proof and not (content.code or content.doubt):
        unused = content.loose and f"nothing that requires it uses {', '.join(content.loose.only_through)}"
        why = f"{unused}, where its kernels are" if unused else "it holds no GPU code"
        found = PackageVerdict(pin.name, pin.version, None, why, "a scan of its files", proof=proof)
    else:
        fit = runs_on(content.code, host) if content.code else _without_code(content, entry, host, torch)
        found = _by_driver(content, host, fit) or _by_fit(content, entry, fit)
        found = replace(found, proof=proof or _PROOF_WITHOUT_FILES.get(fit.basis))
        if torch and pin.name != "torch":
            found = _beside_torch(found, entry, fit)
    if pin.hides_needs and found.obstacle in (None, "limited"):
        why = f"{content.doubt or found.why}, but its dependencies were not followed"
        return PackageVerdict(pin.name, pin.version, "unknown", why, "uv's resolution")
    return found


def by_borrowed_kernels(contents: Mapping[str, Content], host: Host) -> Iterator[PackageVerdict]:
    """A package that the user asks for, and whose kernels are written in Triton, has Triton's limits."""
    pins = (each.pin for each in contents.values())
    triton = next((pin for pin in pins if (entry := library_of(pin.name)) and entry.name == "triton"), None)
    for name, content in contents.items() if triton else ():
        has_kernels = not {"triton:jit", "triton:jit()"}.isdisjoint(content.linkage.imports)
        needs_it = has_kernels and "triton" in content.linkage.needed
        if triton and needs_it and not content.code and is_asked_for(name, contents):
            found = _by_fit(content, None, entry_runs_on(triton.name, triton.version, host))
            if found.obstacle:
                yield replace(
                    found, why=f"its kernels are written in Triton; {found.why}", remedy="neighbours"
                )


def _without_code(content: Content, entry: Library | None, host: Host, torch: Content | None) -> Fit:
    pin = content.pin
    fit = entry_runs_on(pin.name, pin.version or None, host)
    if fit.runs == "no" or (entry and entry.gpu_code == "none"):
        return fit
    if entry and entry.gpu_code == "run-time" and pin.kind != "source":
        return fit
    if entry and entry.gpu_code == "install-time" and entry.floors and pin.kind == "source":
        why = "the card meets its limits; it is compiled as it installs, which needs a CUDA toolkit"
        return Fit("native", why, "library entry", usable=True)
    label = pin.version.partition("+")[2]
    if pin.name in COMPANIONS and torch and isinstance(torch.code, Build) and label == torch.code.index:
        usable = runs_on(torch.code, host).usable
        why = f"it is built for the same cards as torch's {label} build"
        return Fit("native" if usable else "no", why, "build settings", usable)
    return Fit("unknown", content.doubt, "nothing")


def _by_fit(content: Content, entry: Library | None, fit: Fit) -> PackageVerdict:
    obstacle: Obstacle | None = None
    if fit.runs == "unknown":
        obstacle = "unknown"
    elif not fit.usable:
        obstacle = "blocked"
    elif fit.lost or (fit.runs == "partly" and entry is None):
        obstacle = "limited"
    evidence = fit.source
    if fit.floor:
        evidence += f" ({fit.floor.source})" if fit.basis == "library entry" else f"; {fit.floor.source}"
    instead = (fit.floor and fit.floor.instead) or (entry.instead if entry and obstacle == "blocked" else "")
    remedy: Remedy = "release" if obstacle == "blocked" else "none"
    why = fit.why
    if obstacle == "limited" and fit.lost:
        cause = fit.floor.why if fit.floor else "it holds no such code for this card"
        why = f"it loses {', '.join(fit.lost)}: {cause}"
    pin = content.pin
    return PackageVerdict(pin.name, pin.version, obstacle, why, evidence, fit.lost, remedy, instead)


def _by_driver(content: Content, host: Host, fit: Fit) -> PackageVerdict | None:
    cuda = content.cuda or _cuda_of(content, fit)
    if not (host.driver and fit.usable and cuda) or cuda == "cpu":
        return None
    floor = driver_floor(cuda, host.os, [host.cc])
    met = floor.met_by(host.driver)
    if met:
        return None
    why = f"it is built with CUDA {cuda}, which needs {floor} for this card"
    verdict: Obstacle = "unknown" if met is None else "blocked"
    pin, evidence = content.pin, "NVIDIA's table of toolkits and drivers"
    return PackageVerdict(pin.name, pin.version, verdict, why, evidence, remedy="release", instead=str(floor))


def _cuda_of(content: Content, fit: Fit) -> str | None:
    """The major release, which the version of its PTX tells."""
    code = content.code.code if isinstance(content.code, Build) else content.code
    if not (isinstance(code, PackageCode) and fit.binary):
        return None
    binary = code.libraries[fit.binary]
    newest = max(
        (image.ptx_version[0] for each in binary.fatbins + binary.objects for image in each), default=0
    )
    return next((str(release.cuda.major) for release in RELEASES if release.ptx.major == newest), None)


def _beside_torch(found: PackageVerdict, entry: Library | None, fit: Fit) -> PackageVerdict:
    """What torch brings along matters only as far as torch needs it."""
    if found.obstacle in (None, "unknown"):
        return found
    if found.name in COMPANIONS and found.obstacle == "blocked" and not fit.usable:
        lost = ("its CUDA operators, such as nms",)
        return replace(found, obstacle="limited", why=f"{found.why}; {lost[0]}, are lost", lost=lost)
    if not (entry.part_of if entry else found.name in _pinned_by_torch()):
        return found
    if entry is None or entry.seldom_used or found.obstacle == "limited":
        return replace(found, obstacle=None, why=f"{found.why}; torch works without that", lost=())
    if not entry.serves:
        return found
    why = f"{found.why}, so torch loses {', '.join(entry.serves)}"
    return replace(found, obstacle="limited", why=why, lost=entry.serves)


@cache
def _pinned_by_torch() -> set[str]:
    return {name for build in builds("torch") for name in build.pins}
