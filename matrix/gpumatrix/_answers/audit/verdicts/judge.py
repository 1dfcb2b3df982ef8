"""Each package's verdict on one card and OS."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

from packaging.version import Version

from pytest_gpumatrix._core import can_prefetch
from pytest_gpumatrix._core.facts import (
    RELEASES,
    Condition,
    GpuModel,
    KnownIssue,
    Library,
    Situation,
    driver_floor,
    known_issues,
    library_of,
)

from ...._binaries import PackageCode
from ...._compat import COMPANIONS, Fit, Host, clashes, entry_runs_on, fits, runs_on
from ...._compat.catalogue import Build, builds
from .contents import Content

Verdict = Literal["blocked", "unknown", "limited", "clear"]
WORST_FIRST: tuple[Verdict, ...] = ("blocked", "unknown", "limited", "clear")
#: What kind of change could remove an obstacle: another release, a marker, or none.
Remedy = Literal["release", "marker", "none"]


@dataclass(frozen=True)
class Target:
    card: GpuModel
    os: str  # linux, windows or wsl
    processor: str = "x86_64"
    driver: Version | None = None


@dataclass(frozen=True)
class PackageVerdict:
    name: str
    version: str
    verdict: Verdict
    why: str
    evidence: str = ""
    lost: tuple[str, ...] = ()
    remedy: Remedy = "none"
    instead: str = ""  # what to use where no pin helps
    follows_torch: bool = False  # torch is blocked too, and another build of torch brings another of this
    is_reported: bool = False  # it has a known fault, or lacks what another package needs of it
    is_ignored: bool = False  # the user accepts its obstacle
    fix: str = ""
    pins: Mapping[str, str] = field(default_factory=dict, compare=False)  # those that the fix sets


def worst(findings: Collection[PackageVerdict]) -> Verdict:
    return min((finding.verdict for finding in findings), key=WORST_FIRST.index, default="clear")


def judge(
    contents: Mapping[str, Content], target: Target, ignored: Collection[str] = ()
) -> dict[str, PackageVerdict]:
    """`ignored` are the packages whose obstacles the user accepts."""
    torch = contents.get("torch")
    host = Host(
        target.card.cc,
        target.os,
        target.driver,
        torch.cuda if torch else None,
        target.processor,
        target.card.name,
    )
    findings = {name: _finding(content, host, torch) for name, content in sorted(contents.items())}
    versions = {name: content.pin.version for name, content in contents.items() if content.pin.version}
    for reported in _reported(versions, target):
        if findings[reported.name].verdict in ("clear", "limited"):
            findings[reported.name] = replace(_joined(reported, findings[reported.name]), is_reported=True)
    findings |= {name: _accepted(findings[name]) for name in ignored if name in findings}
    if torch and findings["torch"].verdict == "blocked":
        followers = [name for name, content in contents.items() if _follows_torch(content, host)]
        findings |= {name: replace(findings[name], follows_torch=True) for name in followers}
    return findings


def _finding(content: Content, host: Host, torch: Content | None) -> PackageVerdict:
    pin, entry = content.pin, library_of(content.pin.name)
    if pin.kind == "absent":
        evidence = "the files that the index lists"
        return PackageVerdict(pin.name, pin.version, "blocked", pin.problem, evidence, remedy="marker")
    if content.code is None and not content.doubt:
        return PackageVerdict(pin.name, pin.version, "clear", "it holds no GPU code", "a scan of its files")
    fit = runs_on(content.code, host) if content.code else _without_code(content, entry, host, torch)
    finding = _by_torch_pin(content, torch) or _by_driver(content, host, fit) or _by_fit(content, entry, fit)
    if torch and pin.name != "torch":
        finding = _beside_torch(finding, entry, fit)
    if pin.hides_needs and finding.verdict in ("clear", "limited"):
        why = f"{content.doubt or 'its wheel cannot be reached'}, and its dependencies were not followed"
        return PackageVerdict(pin.name, pin.version, "unknown", why, "uv's resolution")
    return finding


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
    verdict: Verdict = "clear"
    if fit.runs == "unknown":
        verdict = "unknown"
    elif not fit.usable:
        verdict = "blocked"
    elif fit.lost or (fit.runs == "partly" and entry is None):
        verdict = "limited"
    evidence = (
        f"{fit.source} ({fit.floor.source})" if fit.floor and fit.basis == "library entry" else fit.source
    )
    instead = (fit.floor and fit.floor.instead) or (entry.instead if entry and verdict == "blocked" else "")
    remedy: Remedy = "release" if verdict == "blocked" else "none"
    why = fit.why
    if verdict == "limited" and fit.lost:
        cause = fit.floor.why if fit.floor else "it holds no such code for this card"
        why = f"it loses {', '.join(fit.lost)}: {cause}"
    return PackageVerdict(
        content.pin.name, content.pin.version, verdict, why, evidence, fit.lost, remedy, instead
    )


def _by_torch_pin(content: Content, torch: Content | None) -> PackageVerdict | None:
    """A resolver keeps such a pin. An environment can break it, and the compiled code then does not load."""
    if not (torch and content.torch_pin) or fits(torch.pin.version, f"=={content.torch_pin}"):
        return None
    why = f"it is compiled against torch {content.torch_pin}, and torch {torch.pin.version} is installed"
    instead = f"its release for torch {torch.pin.version}"
    return PackageVerdict(
        content.pin.name, content.pin.version, "blocked", why, "its metadata", instead=instead
    )


def _by_driver(content: Content, host: Host, fit: Fit) -> PackageVerdict | None:
    cuda = content.cuda or _cuda_of(content, fit)
    if not (host.driver and fit.usable and cuda) or cuda == "cpu":
        return None
    floor = driver_floor(cuda, host.os, [host.cc])
    met = floor.met_by(host.driver)
    if met:
        return None
    why = f"it is built with CUDA {cuda}, which needs {floor} for this card"
    verdict: Verdict = "unknown" if met is None else "blocked"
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


def _beside_torch(finding: PackageVerdict, entry: Library | None, fit: Fit) -> PackageVerdict:
    """What torch brings along matters only as far as torch needs it."""
    if finding.verdict in ("clear", "unknown"):
        return finding
    if finding.name in COMPANIONS and finding.verdict == "blocked" and not fit.usable:
        lost = ("its CUDA operators, such as nms",)
        return replace(finding, verdict="limited", why=f"{finding.why}; {lost[0]}, are lost", lost=lost)
    if not (entry.part_of if entry else finding.name in _pinned_by_torch()):
        return finding
    if entry is None or entry.seldom_used or finding.verdict == "limited":
        return replace(finding, verdict="clear", why=f"{finding.why}; torch works without that", lost=())
    if not entry.serves:
        return finding
    why = f"{finding.why}, so torch loses {', '.join(entry.serves)}"
    return replace(finding, verdict="limited", why=why, lost=entry.serves)


@cache
def _pinned_by_torch() -> set[str]:
    return {name for build in builds("torch") for name in build.pins}


def _accepted(finding: PackageVerdict) -> PackageVerdict:
    if finding.verdict == "clear":
        return finding
    return replace(
        finding, verdict="clear", why=f"ignored, though {finding.verdict}: {finding.why}", is_ignored=True
    )


def _follows_torch(content: Content, host: Host) -> bool:
    """One with a binary for each CUDA release does, if any of them would serve the card."""
    code, entry = content.code, library_of(content.pin.name)
    if content.pin.kind == "absent":
        return False
    if code and code.cuda_versions:
        return any(runs_on(code, host._replace(chosen_cuda=cuda)).usable for cuda in code.cuda_versions)
    return content.pin.name in COMPANIONS or bool(entry and entry.part_of)


def _reported(versions: dict[str, str], target: Target) -> Iterator[PackageVerdict]:
    """What no binary shows: known faults, and needs of one package on another that no metadata states."""
    card = target.card
    situation = Situation(
        target.os, card.cc, card.name, prefetch=can_prefetch(card.cc, target.os), packages=versions
    )
    for issue, condition in _issues_of_packages():
        names = [package.name for package in condition.packages]
        if names[0] in versions and condition.holds(situation):
            why = f"{issue.title}, which affects {', '.join(issue.features)}"
            evidence = f"reported: {issue.link}"
            yield PackageVerdict(
                names[0], versions[names[0]], "limited", why, evidence, issue.features, "release"
            )
    for clash in clashes(versions, target.os):
        why = f"{clash.package} {versions[clash.package]} needs {clash.needs}{clash.specifier}"
        lost = (f"what {clash.package} does with it",)
        evidence = f"what {clash.package} checks or imports as it runs"
        instead = f"{clash.needs}{clash.specifier}"
        yield PackageVerdict(
            clash.needs, versions[clash.needs], "limited", why, evidence, lost, "release", instead
        )


@cache
def _issues_of_packages() -> list[tuple[KnownIssue, Condition]]:
    return [(issue, issue.condition) for issue in known_issues().values() if issue.condition.packages]


def _joined(reported: PackageVerdict, earlier: PackageVerdict) -> PackageVerdict:
    if earlier.verdict == "clear":
        return reported
    why, evidence = f"{earlier.why}; {reported.why}", f"{earlier.evidence}; {reported.evidence}"
    return replace(
        reported, why=why, evidence=evidence, lost=tuple(dict.fromkeys(earlier.lost + reported.lost))
    )
