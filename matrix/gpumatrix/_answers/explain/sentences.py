"""The sentences of a cause or a fix that depend on the card, or on the library that failed."""

from __future__ import annotations

import re
from collections.abc import Callable

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import RELEASES, major_minor, toolkit_range

from .case import NEWEST_CARDS, Case
from .releases_to_install import install_bitsandbytes, install_torch, nearest_release, release_for_torch

#: Builds are dropping the cards before this one.
_OLDEST_CURRENT_CARD = Capability(7, 5)
_ASK_AUDIT = "`gpumatrix audit` tells beforehand whether those pins serve the card."
_A_RANGE = re.compile(r"(?:(?:[<>]=?|[=!]=)[0-9][0-9a-z.]*,?)+")


def fill_in(template: str, case: Case) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: _SENTENCES[found[1]](case), template)


def fix_for(case: Case) -> str:
    fix = fill_in(case.meaning.fix, case)
    if "pip " in fix and "embedded-python" in case.clues:
        fix += " A plain `pip` does not reach this program's embedded Python: use its `python.exe -m pip`."
    return fix


def _by_program(topic: str, general: str) -> Callable[[Case], str]:
    """The fix that data/programs.json has for the failing program, or else the general one."""

    def sentence(case: Case) -> str:
        program = case.at_fault or case.source.program
        return fill_in(program.fixes.get(topic, general), case)

    return sentence


def _install_kernels(case: Case) -> str:
    program = case.at_fault
    rebuild = f"from source, with {_arch_list(case)}"
    if program is None:
        return f"Take a release of the failing library that names your card, or build it {rebuild}."
    if program.name == "torch":
        other = f" If the failing library is another one, build that {rebuild}."
        return install_torch(case) + (other if case.confidence != "proven" else "")
    if "kernels" in program.fixes:
        return fill_in(program.fixes["kernels"], case)
    instead = program.entry and program.entry.instead
    return _install_release(case) + (f" Or use {instead}." if instead else "")


def _install_release(case: Case) -> str:
    program = case.at_fault or case.source.program
    entry = program.entry
    if entry and entry.part_of == "torch":
        take = f"Take a release of {program.name} that has not dropped the card."
    elif program.without_torch:
        take = f"Take a release of {program.name} that was built for the card, or build it from source."
    else:
        take = f"Keep torch as it is, and build {program.name} from source, with {_arch_list(case)}."
    return nearest_release(program, case) or take


def _match_torch(case: Case) -> str:
    if case.package == "torch":
        return (
            "Files of two builds are mixed. Uninstall torch, delete its folder in site-packages, install the "
            "same release again, and take the system's CUDA folders off the library path."
        )
    exact = case.at_fault and release_for_torch(case.at_fault, case)
    general = (
        f"Install the build of {_package(case)} for this very torch and CUDA version, or rebuild it with "
        "pip's --no-build-isolation, --no-cache-dir and --no-deps."
    )
    return f"Keep torch as it is. {exact or general}"


def _install_host_compiler(case: Case) -> str:
    windows = "Visual Studio's Build Tools with C++, and start the program from their x64 command prompt"
    linux = "gcc and g++ (build-essential on Debian and Ubuntu), in the container if there is one"
    if case.setting.os == "windows" or "msvc" in case.clues:
        return f"Install {windows}."
    return f"Install {linux}." + ("" if case.setting.os else f" On Windows, install {windows}.")


def _install_needed(case: Case) -> str:
    """The nearest release is the least likely to bring another torch or drop the card."""
    refusal = case.refusal
    if refusal is None or (refusal.package in ("torch", "pytorch") and case.package != "torch"):
        return _match_torch(case)
    if not refusal.needed:
        return f"Take the release of {_package(case)} that the calling library was written for. {_ASK_AUDIT}"
    program, among = case.at_fault, re.sub(r"^[\w-]+", "", refusal.needed)
    can_search = case.package in case.setting.packages and _A_RANGE.fullmatch(among)
    if program and can_search and (line := nearest_release(program, case, among)):
        return line
    torch = case.setting.packages.get("torch")
    hold = f", and pin torch{f'=={torch}' if torch else ''} in the same command" * (case.package != "torch")
    return f"Install the release nearest to yours that meets `{refusal.needed}`{hold}. {_ASK_AUDIT}"


def _install_with_name(case: Case) -> str:
    """Moving the caller serves too, and spares torch."""
    assert case.refusal
    caller, package = case.source.caller, case.refusal.package
    who = caller.name if caller and caller.name != package else "the calling code"
    move_caller = f"a release of {who} that was written for your {package}"
    if package == "torch":
        return f"Take {move_caller}, or a torch that meets `{case.refusal.needed}`. {_ASK_AUDIT}"
    if "<=" in case.refusal.needed:  # going back far may break the rest
        return f"Take {move_caller}, or change the call. Otherwise: {_install_needed(case)}"
    return f"{_install_needed(case)} Or take {move_caller}."


def _use_toolkit(case: Case) -> str:
    match = "" if case.source.program.without_torch else " For a torch extension, match torch.version.cuda."
    return f"Point CUDA_HOME and PATH at it.{match}"


def _install_toolkit(case: Case) -> str:
    cc, target = case.setting.cc, case.target
    use = _use_toolkit(case)
    if cc and target and target.major != cc.major:
        return f"The card does not need {target.sm}: build for its own architecture, with {_arch_list(case)}."
    if cc:
        return f"{_toolkit_for(cc)} {use}"
    if target:
        return (
            f"If your card is not {target.sm}, take that target out of TORCH_CUDA_ARCH_LIST, "
            f"CMAKE_CUDA_ARCHITECTURES or the -gencode flags. If it is: {_toolkit_for(target)} {use}"
        )
    return f"Install a CUDA toolkit for your card (13 has dropped Maxwell, Pascal and Volta). {use}"


def _toolkit_for(cc: Capability) -> str:
    span = toolkit_range(cc)
    if span is None:
        which = f"a CUDA toolkit whose `nvcc --list-gpu-code` names {cc.sm}"
    elif span.last:
        which = f"CUDA toolkit {span.last}, the last that builds for {cc.sm}, or one back to {span.first}"
    else:
        which = f"CUDA toolkit {span.first} or later"
    return f"Install {which}."


def _install_driver(case: Case) -> str:
    setting = case.setting
    span = toolkit_range(setting.cc) if setting.cc else None
    last = span.last_driver if span else None
    own = next((release.driver for release in RELEASES if release.cuda == setting.cuda), None)
    keep = "keep the driver and take a build for an older CUDA: `gpumatrix advise` names it."
    if case.source.program.without_python:
        keep = f"keep the driver and take a release of {case.source.program.name} for an older CUDA."
    driver = setting.driver.major if setting.driver else 0
    if last and driver >= last:
        return f"Branch {last} is the last driver for this card, so {keep}"
    if span and span.last and setting.cuda and major_minor(setting.cuda) > span.last:
        return f"CUDA {setting.cuda} has dropped this card, so {keep}"
    if last:
        return f"Install a driver of branch {last}, the last for this card. Or {keep}"
    branch = f"of branch {own} or later" if own and own > driver else "for the library's CUDA version"
    limits = "" if setting.cc else " (580 is the last for Maxwell, Pascal and Volta, and 470 for Kepler)"
    host = " on the Windows host" if setting.os == "wsl" else ""
    return f"Install a driver {branch}{host}{limits}. Or {keep}"


def _arch_list(case: Case) -> str:
    cc = case.setting.cc
    return f'TORCH_CUDA_ARCH_LIST="{cc}"' if cc else "the card's capability in TORCH_CUDA_ARCH_LIST"


def _bare_architecture(case: Case) -> str:
    cc = case.setting.cc
    return f"{cc.major}{cc.minor}" if cc else "<the card's capability, such as 86>"


def _package(case: Case) -> str:
    return case.package or "the library"


def _which_end(case: Case) -> str:
    cc = case.setting.cc
    if cc and cc >= NEWEST_CARDS:
        return "the card is newer than the build"
    if cc and cc < _OLDEST_CURRENT_CARD:
        return "the card is too old for the build"
    return "the card is too old or too new for the build"


def _is_older(case: Case) -> str:
    return f"{case.setting.the_card} is older" + ("" if case.setting.cc else ", or too new for this build")


_SENTENCES: dict[str, Callable[[Case], str]] = {
    "Package": lambda case: case.package or "A library",
    "arch_list": _arch_list,
    "bare_architecture": _bare_architecture,
    "card": lambda case: case.setting.the_card,
    "cmake_architectures": lambda case: f"-DCMAKE_CUDA_ARCHITECTURES={_bare_architecture(case)}",
    "install_bitsandbytes": install_bitsandbytes,
    "install_cuda_build": _by_program(
        "cuda_build",
        "Reinstall {package} as a CUDA build, from the same index as torch. From source, build it where "
        "nvcc is on the PATH, with {arch_list}.",
    ),
    "install_driver": _install_driver,
    "install_host_compiler": _install_host_compiler,
    "install_kernels": _install_kernels,
    "install_library": _by_program(
        "library",
        "Install the build of {package} for the CUDA version that you have, or install the library that "
        "the log names and add its folder to LD_LIBRARY_PATH (PATH on Windows).",
    ),
    "install_needed": _install_needed,
    "install_release": _install_release,
    "install_toolkit": _install_toolkit,
    "install_torch": install_torch,
    "install_with_name": _install_with_name,
    "is_older": _is_older,
    "less_memory": _by_program(
        "memory",
        "Use a smaller batch, shorter sequences or smaller images, or a 4-bit or smaller model, and close "
        "other programs that hold the card. In training, turn on gradient checkpointing.",
    ),
    "match_torch": _match_torch,
    "other_attention": _by_program(
        "attention",
        'Use torch\'s own attention: attn_implementation="sdpa" (or "eager") in transformers, and turn '
        "the program's flash-attention option off.",
    ),
    "package": _package,
    "replace_compiler": _by_program("compiler", "{install_torch}"),
    "use_toolkit": _use_toolkit,
    "which_end": _which_end,
    "without_triton": _by_program(
        "triton",
        "Run without torch.compile and Triton kernels: set TORCHDYNAMO_DISABLE=1, and choose the "
        "program's eager or SDPA path.",
    ),
}
