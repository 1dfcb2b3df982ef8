"""The meanings that take more than a condition: they hold the log against toolkit data."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import RELEASES, ToolkitRange, driver_floor, major_minor, toolkit_range

from .case import ASK_GPU, Case
from .installers import last_requirer, older_glibc, without_a_wheel
from .missing_code import failed_nvidia_call, missing_kernels, torch_card_warning
from .places import NO_PACKAGE
from .programs import program_of, program_with
from .refusals import Refusal
from .setting import Setting
from .source_index import Span
from .wordings import defaults_of

#: A line between the branches that failed (535) and worked (570) in ollama/ollama issue 16449.
_DRIVER_FOR_NEW_FATBINS = 550
_ASKED_FOR = re.compile(r"Tried to allocate (?:(\d{1,20})\.\d\d GiB|more than)")
_NEEDED = re.compile(r"(?:version of|requires(?! the )|[Yy]our(?! current)|Installed) [`'\"]?(\w[\w-]{1,40})")
_MORE_GIB_THAN_ANY_CARD = 10_000
#: What follows the first words of a refusal: `'compute_90a'`, `(8.9)`, or a target that is none.
_TARGET = re.compile(
    r"[a-z.:-]{0,40}?(?:(?:compute|sm)_(\w{0,9})|[\'\"\u2018`]([\w-]{0,20})|\(?(\d\d?\.\da?))"
)
#: NVRTC's refusal names no target, but its callers print their options beside it.
_ARCH_OPTION = re.compile(r"-(?:arch|gpu-architecture)=?(?:compute|sm)_(\d\d?)(\d)")
#: Targets that nvcc once took and the toolkit data lacks: Tesla, Fermi, and Thor's first name.
_FORMER_TARGETS = {
    **{(1, minor): ToolkitRange(Version("1.0"), Version("6.5"), None) for minor in range(4)},
    **{(2, minor): ToolkitRange(Version("3.0"), Version("8.0"), None) for minor in range(2)},
    (10, 1): ToolkitRange(Version("12.8"), Version("12.9"), None),
}


def _architecture(case: Case) -> Case | None:
    """A compiler refuses an architecture in the same words whether it is too old for it or too new."""
    if found := _TARGET.match(case.excerpt.unwrapped):
        target = re.sub(r"^(?:compute|sm)_?|\.", "", "".join(found.groups("")))
        if named := re.match(r"(\d\d?)(\d)(?!\d)([af]$)?", target):
            return _refused_target(case, Capability(int(named[1]), int(named[2])), named[3] or "")
        if target in ("native", "all", "all-major"):
            return case.saying(cause="This nvcc predates the targets `native` and `all`.")
        return None  # an empty or misspelt target is a fault of the build script
    around = re.sub(r"[^\w=-]", "", case.excerpt.before[-400:] + case.excerpt.after)  # unwrapped
    if option := _ARCH_OPTION.search(around):
        asked = Capability(int(option[1]), int(option[2]))
        if "nvrtc" in case.quote.lower():  # it compiles for the card at hand
            case = replace(case, setting=case.setting.over(Setting(asked)))
        return _refused_target(case, asked, "")
    if case.setting.cc and case.setting.cc >= (7, 5):
        return _refused_target(case, case.setting.cc, "")
    if case.setting.cc:
        return replace(case.as_kind("nvcc-too-new").saying(fix=case.meaning.fix), target=case.setting.cc)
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
    is_triton_s = "triton" in case.clues and re.search("ptxas|gpu-name", case.quote)
    own_compiler = "nvrtc" in case.quote.lower() or is_triton_s
    toolkit = setting.cuda if own_compiler else setting.nvcc
    if toolkit and toolkit.release[1:] == ():  # `11` stands for any 11.x
        toolkit = None if first.major == toolkit.major else Version(f"{toolkit.major}.9")
    if toolkit and major_minor(toolkit) < first:
        case = replace(case, confidence="proven").as_kind("nvcc-too-old")
    elif span.last is None:
        case = case.as_kind("nvcc-too-old")
    elif target == (10, 1) and not toolkit:
        case = replace(case, confidence="possible")
    else:
        dropped = target < (5, 0) or (toolkit and major_minor(toolkit) > span.last)
        case = replace(case, confidence="proven" if dropped else "likely").as_kind("nvcc-too-new")
    if toolkit and case.confidence != "proven":
        case = case.citing(f"CUDA {toolkit} builds for {target.sm}, so the build ran another compiler")
    elif case.confidence != "proven":
        case = case.asking("the version that `nvcc --version` prints (--cuda V)")
    if is_triton_s:
        fix = "Set TRITON_PTXAS_PATH to the ptxas of a toolkit that builds for the card. Or: {install_torch}"
        return case.saying(
            cause="The ptxas that came with Triton does not build for {card}.", fix=fix, package="triton"
        )
    if own_compiler:
        return case.saying(fix="{replace_compiler}", package=case.source.program.name)
    return case


def _driver(case: Case) -> Case | None:
    cuda, driver = case.setting.cuda, case.setting.driver
    if found := re.search(r"found version (\d{1,2})0(\d)0\b", case.quote):
        case = replace(case, confidence="proven")
        return case.citing(f"the log: the driver supports CUDA up to {found[1]}.{found[2]}")
    needed = driver_floor(cuda, case.setting.os)
    if not needed or driver is None:
        return case
    case = case.citing(f"toolkit data: CUDA {cuda} needs {needed}, and this is {driver}")
    if needed.met_by(driver) is not False:
        case = replace(case, confidence="likely")
        return case.asking("the CUDA version that the failing library was built with (--cuda V)")
    return replace(case, confidence="proven")


def _forward_compatibility(case: Case) -> Case:
    """Unless the driver is known to be too old for a CUDA release in question, it was changed as it ran."""
    needed = driver_floor(case.setting.cuda or max(each.cuda for each in RELEASES), case.setting.os)
    is_too_old = needed and case.setting.driver and not needed.met_by(case.setting.driver)
    return case if is_too_old else case.as_kind("driver-mismatch")


def _invalid_image(case: Case) -> Case | None:
    """A driver says this of GPU code for another card, and of a format that is newer than itself."""
    driver = case.setting.driver
    if driver and driver.major < _DRIVER_FOR_NEW_FATBINS:
        return case.as_kind("driver-too-old").asking("the failing library's CUDA version (--cuda V)")
    case = case if driver else case.asking("the driver's version (--driver V)")
    return missing_kernels(case)


def _cpu_build(case: Case) -> Case | None:
    torch, program = case.setting.packages.get("torch", ""), case.source.program
    if program.without_torch:
        return case.saying(package=program.name, fix="{install_cuda_build}")
    if "+cpu" in torch or "cpu-torch" in case.clues:
        case = case.saying(**defaults_of("cpu-only-build")).citing(f"torch {torch or 'here'} is a CPU build")
        return case.proven_of("torch")
    if "+cu" in torch or case.setting.os == "macos" or "not-nvidia" in case.clues:
        return None
    return case.asking("torch's full version, with any +cpu or +cu suffix (--package torch==V)")


def _unloadable_binary(case: Case) -> Case | None:
    """The loader does not say why. An extension lacks its torch, and any other program a CUDA library."""
    program = case.at_fault
    if not (program and program.holds_kernels):
        is_an_extension = "torch" in case.clues or re.search(r"_(?:cuda|ext|C)\b", case.quote)
        is_known = program and program.is_known
        return replace(case, confidence="possible") if is_an_extension or is_known else None
    if program.without_torch or program.name in ("torch", "bitsandbytes"):
        cause = "A library that {package} needs was not found: one of CUDA's, or the Visual C++ runtime."
        case = case.as_kind("cuda-library-missing").saying(cause=cause)
        return case if "_cuda" in case.quote.lower() else replace(case, confidence="possible")
    return case


def _needed_package(case: Case) -> Case:
    """The message asks for another version of a package, and gives no number."""
    found = _NEEDED.search(case.quote)
    return case.saying(package=program_of(found[1].lower()).name) if found else case


def _absent_or_unfit(case: Case) -> Case:
    """The same words ask for a package that is not there, and for a newer one."""
    if case.package not in case.setting.packages:
        return case
    return _needed_package(case.as_kind("library-version-conflict"))


def _missing_name(case: Case) -> Case | None:
    """Any program can misspell a name. Between installed libraries, it has moved in some release."""
    source, refusal = case.source, case.refusal
    assert refusal
    if source.span:
        return _moved_name(case, refusal, source.span)
    is_known = source.basis == "shown" and source.program.is_known
    if refusal.about in ("import", "member"):
        is_installed = source.caller or "-packages" in case.quote or case.package in case.setting.packages
        is_likely = is_installed or (is_known and (refusal.about == "import" or program_with(refusal.names)))
    else:
        is_likely = is_known and (source.caller or program_with(refusal.names[-1:]))
    if is_likely:
        return case
    is_a_submodule = "no module named" in case.quote.lower() and not NO_PACKAGE.fullmatch(refusal.package)
    if (
        is_known
        or is_a_submodule
        or source.caller
        or (refusal.about in ("argument", "version") and "stack" in case.clues)
    ):
        ask = "the versions that the program was written for: a misspelt name gives the same words"
        return replace(case, confidence="possible").asking(ask)
    return None


def _moved_name(case: Case, refusal: Refusal, span: Span) -> Case:
    spelt = re.findall(rf"\b{re.escape(refusal.names[-1])}\b", case.quote, re.IGNORECASE) or refusal.names
    installed = case.setting.packages.get(span.package)
    cause = f"{span.package} defines `{spelt[-1]}` {span}, and this is {installed or 'another release'}."
    case = replace(case, refusal=refusal._replace(package=span.package, needed=span.package + span.specifier))
    case = case.citing(f"the source of {span.package}, in the last patch of each minor release")
    return case.saying(cause=cause, fix="{install_with_name}")


def _unknown_format(case: Case) -> Case | None:
    """Any program reads files. A damaged one is refused too, but seldom for its version."""
    if not (case.at_fault and case.at_fault.is_known):
        return None
    return case if "version" in case.quote.lower() else replace(case, confidence="possible")


def _memory(case: Case) -> Case:
    asked = _ASKED_FOR.search(case.quote)
    if asked and (not asked[1] or int(asked[1]) > _MORE_GIB_THAN_ANY_CARD):
        cause = "The program asks for an amount that no card has, so it has worked out a size wrongly."
        return replace(case, confidence="possible").saying(cause=cause, fix="Look at the tensors' shapes.")
    return case


RULES: dict[str, Callable[[Case], Case | None]] = {
    "absent_or_unfit": _absent_or_unfit,
    "architecture": _architecture,
    "cpu_build": _cpu_build,
    "driver": _driver,
    "forward_compatibility": _forward_compatibility,
    "invalid_image": _invalid_image,
    "kernels": missing_kernels,
    "last_requirer": last_requirer,
    "memory": _memory,
    "missing_name": _missing_name,
    "needed_package": _needed_package,
    "nvidia_library": failed_nvidia_call,
    "older_glibc": older_glibc,
    "torch_warning": torch_card_warning,
    "unknown_format": _unknown_format,
    "unloadable_binary": _unloadable_binary,
    "without_a_wheel": without_a_wheel,
}
