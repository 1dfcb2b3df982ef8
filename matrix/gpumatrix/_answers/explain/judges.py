"""The readings that take more than a condition: they hold the log against toolkit data and the catalogue."""

from __future__ import annotations

import re
from collections.abc import Callable, Set
from dataclasses import dataclass, replace

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import ToolkitRange, driver_floor, major_minor, toolkit_range

from ..._compat.catalogue import find_build
from .knowledge import Reading, defaults_of
from .phrases import Excerpt
from .setting import Setting

ASK_GPU = "the card (--gpu NAME)"
#: A line between the branches that failed (535) and worked (570) in ollama/ollama issue 16449.
_DRIVER_FOR_NEW_FATBINS = 550
_CONFIRM_BITSANDBYTES = "gpumatrix run --here -- -k test_4bit_forward"
#: What follows the first words of a refusal: `'compute_90a'`, `(8.9)`, or a target that is none.
_TARGET = re.compile(
    r"[a-z.:-]{0,40}?(?:(?:compute|sm)_(\w{0,9})|[\'\"\u2018`]([\w-]{0,20})|\(?(\d\d?\.\da?))"
)
#: Targets that nvcc once took and the toolkit data lacks: Tesla, Fermi, and Thor's first name.
_FORMER_TARGETS = {
    **{(1, minor): ToolkitRange(Version("1.0"), Version("6.5"), None) for minor in range(4)},
    **{(2, minor): ToolkitRange(Version("3.0"), Version("8.0"), None) for minor in range(2)},
    (10, 1): ToolkitRange(Version("12.8"), Version("12.9"), None),
}


@dataclass(frozen=True)
class Case:
    """A reading that applies, and all that is known around it."""

    reading: Reading
    confidence: str
    excerpt: Excerpt
    setting: Setting
    clues: Set[str]
    evidence: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    target: Capability | None = None  # what a compiler was asked to build for

    @property
    def quote(self) -> str:
        return self.excerpt.lines

    def citing(self, evidence: str) -> Case:
        return replace(self, evidence=(*self.evidence, evidence))

    def asking(self, fact: str) -> Case:
        return replace(self, missing=(*self.missing, fact))

    def saying(self, **fields: str) -> Case:
        return replace(self, reading=replace(self.reading, **fields))  # type: ignore[arg-type]

    def as_kind(self, kind: str) -> Case:
        return self if kind == self.reading.kind else self.saying(**defaults_of(kind))


def _architecture(case: Case) -> Case | None:
    """A compiler refuses an architecture in the same words whether it is too old for it or too new."""
    if found := _TARGET.match(case.excerpt.unwrapped):
        target = re.sub(r"^(?:compute|sm)_?|\.", "", "".join(found.groups("")))
        if named := re.match(r"(\d\d?)(\d)(?!\d)([af]$)?", target):
            return _refused_target(case, Capability(int(named[1]), int(named[2])), named[3] or "")
        if target in ("native", "all", "all-major"):
            return case.saying(cause="This nvcc predates the targets `native` and `all`.")
        return None  # an empty or misspelt target is a fault of the build script
    if case.setting.cc and case.setting.cc >= (7, 5):
        return _refused_target(case, case.setting.cc, "")
    if case.setting.cc:
        return replace(case.as_kind("nvcc-too-new").saying(fix=case.reading.fix), target=case.setting.cc)
    return replace(case, confidence="possible").asking(ASK_GPU)


def _refused_target(case: Case, target: Capability, suffix: str) -> Case | None:
    setting = case.setting
    span = toolkit_range(target) or _FORMER_TARGETS.get(target)
    if span is None:
        return replace(case, confidence="possible", target=target) if target.major > 12 else None
    if target.major == 1 and setting.cc and setting.cc.major >= 10:
        return None  # a build script cut `120` short
    first = max(span.first, Version({"a": "12.0", "f": "12.9"}.get(suffix, "0")))
    until = f"to {span.last}" if span.last else "and later"
    case = replace(case, target=target)
    case = case.citing(f"toolkit data: CUDA {first} {until} build for {target.sm}{suffix}")
    own_compiler = "nvrtc" in case.quote.lower() or ("triton" in case.clues and "ptxas" in case.quote)
    toolkit = setting.cuda if own_compiler else setting.nvcc
    if toolkit and toolkit.release[1:] == ():  # `11` stands for any 11.x
        toolkit = None if first.major == toolkit.major else Version(f"{toolkit.major}.9")
    if toolkit and major_minor(toolkit) < first:
        case = replace(case, confidence="certain").as_kind("nvcc-too-old")
    elif span.last is None:
        case = case.as_kind("nvcc-too-old")
    elif target == (10, 1) and not toolkit:
        case = replace(case, confidence="possible")
    else:
        dropped = target < (5, 0) or (toolkit and major_minor(toolkit) > span.last)
        case = replace(case, confidence="certain" if dropped else "likely").as_kind("nvcc-too-new")
    if toolkit and case.confidence != "certain":
        case = case.citing(f"CUDA {toolkit} builds for {target.sm}, so the build ran another compiler")
    elif case.confidence != "certain":
        case = case.asking("the version that `nvcc --version` prints (--cuda V)")
    if "triton" in case.clues and "ptxas" in case.quote:
        fix = "Set TRITON_PTXAS_PATH to the ptxas of a toolkit that builds for the card. Or: {install_torch}"
        return case.saying(cause="The ptxas that came with Triton does not build for {card}.", fix=fix)
    return case.saying(fix="{install_torch}") if own_compiler else case


def _driver(case: Case) -> Case | None:
    cuda, driver = case.setting.cuda, case.setting.driver
    if found := re.search(r"found version (\d{1,2})0(\d)0\b", case.quote):
        return case.citing(f"the log: the driver supports CUDA up to {found[1]}.{found[2]}")
    needed = driver_floor(cuda, case.setting.os)
    if not needed or driver is None:
        return case
    case = case.citing(f"toolkit data: CUDA {cuda} needs {needed}, and this is {driver}")
    if needed.met_by(driver) is not False:
        case = replace(case, confidence="likely")
        return case.asking("the CUDA version that the failing library was built with (--cuda V)")
    return case


def _invalid_image(case: Case) -> Case | None:
    """A driver says this of GPU code for another card, and of a format that is newer than itself."""
    driver = case.setting.driver
    if driver and driver.major < _DRIVER_FOR_NEW_FATBINS:
        return case.as_kind("driver-too-old").asking("the failing library's CUDA version (--cuda V)")
    case = case if driver else case.asking("the driver's version (--driver V)")
    return _kernels(case)


def _cpu_build(case: Case) -> Case | None:
    torch = case.setting.packages.get("torch", "")
    if "+cpu" in torch or "cpu-torch" in case.clues:
        case = case.saying(**defaults_of("cpu-only-build")).citing(f"torch {torch or 'here'} is a CPU build")
        return replace(case, confidence="certain")
    if "+cu" in torch or case.setting.os == "macos" or "not-nvidia" in case.clues:
        return None
    return case.asking("torch's full version, with any +cpu or +cu suffix (--package torch==V)")


def _kernels(case: Case) -> Case | None:
    """The runtime's words do not say which library lacks the kernel. The catalogue can."""
    setting = case.setting
    in_bitsandbytes = re.search(r"ops\.cu|bitsandbytes", case.quote) is not None
    if in_bitsandbytes:
        cause = "The bitsandbytes library that was loaded holds no GPU code that {card} can run."
        case = case.saying(cause=cause, fix="{install_bitsandbytes}", confirm=_CONFIRM_BITSANDBYTES)
    elif "ggml" in case.clues:
        case = case.saying(fix="Rebuild the program with the card's capability in CMAKE_CUDA_ARCHITECTURES.")
    if setting.cc is None:
        return case.asking(ASK_GPU)
    package = "bitsandbytes" if in_bitsandbytes else "torch"
    cuda = str(setting.cuda) if setting.cuda else None
    build = setting.os and find_build(package, setting.packages.get(package, ""), setting.os, cuda)
    if not build:
        return case
    from ..._compat import Host, runs_on  # slow to import, and most logs do without

    inspection = runs_on(build, Host(setting.cc, torch_cuda=cuda))
    if inspection.runs == "unknown":
        return case
    named = f"kernel catalogue: {package} {build.version} for {build.os} ({build.index})"
    named += "" if build.scanned else ", by its build settings,"
    if not inspection.usable:
        return replace(case, confidence="certain").citing(f"{named} lacks kernels for {setting.cc.sm}")
    if package == "torch" and case.reading.role == "error":
        fix = "Keep torch as it is. Rebuild the extension in the last frames of the log with {arch_list}."
        case = case.saying(fix=fix)
    return case.citing(f"{named} holds kernels for {setting.cc.sm}, so another library or card is at fault")


JUDGES: dict[str, Callable[[Case], Case | None]] = {
    "architecture": _architecture,
    "cpu_build": _cpu_build,
    "driver": _driver,
    "invalid_image": _invalid_image,
    "kernels": _kernels,
}
