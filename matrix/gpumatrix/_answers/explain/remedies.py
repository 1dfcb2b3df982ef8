"""The sentences of a fix that depend on the card. None names a version that has dropped it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import RELEASES, major_minor, toolkit_range

from ..._compat.catalogue import builds
from .judges import Case
from .setting import to_version

#: Without the int8 fallback, the unguarded prefetch and the import of triton.ops.
_SOUND_BITSANDBYTES = Version("0.45.5")
_PEFT_FOR_SOUND_BITSANDBYTES = Version("0.14")
#: Stands in for an unknown card, as the one that releases drop first.
_OLDEST_CARD = Capability(5, 0)
_USE_TOOLKIT = "Point CUDA_HOME and PATH at it. For a torch extension, match torch.version.cuda."
_ASK_ADVISE = "`gpumatrix advise` names the versions that hold kernels for your card; the newest may not."


def fill_in(template: str, case: Case) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: _SENTENCES[found[1]](case), template)


def _install_torch(case: Case) -> str:
    setting = case.setting
    cc = setting.cc
    if cc is None:
        return _ASK_ADVISE
    os = setting.os if setting.os in ("windows", "wsl") else "linux"
    return _torch_line(cc, os, setting.driver)


@lru_cache(maxsize=256)
def _torch_line(cc: Capability, os: str, driver: Version | None) -> str:
    from ..advise import recommend  # slow to import, and most fixes do without

    advice = recommend(cc, os, driver=driver, libraries=())
    if advice.install is None:
        return f"No known build of torch fits: {advice.problem}"
    return (
        f"Run `{advice.install}`. By the kernel catalogue it holds kernels for {cc.sm} on {os}; "
        "`gpumatrix advise --python PATH` adds the matching torchvision and torchaudio."
    )


def _install_bitsandbytes(case: Case) -> str:
    setting = case.setting
    cc = setting.cc or _OLDEST_CARD
    cuda = f"{setting.cuda.major}.{setting.cuda.minor}" if setting.cuda else None
    os = "windows" if setting.os == "windows" else "linux"
    beside_torch = _newest_bitsandbytes(cc, os, cuda, setting.packages.get("torch"))
    choice = beside_torch or _newest_bitsandbytes(cc, os, None, None)
    if choice is None:
        return "No bitsandbytes without the known faults holds kernels for this card."
    version, libraries = choice
    serves = "this card" if setting.cc else "cards back to Maxwell, unlike later releases"
    cudas = f"{libraries[0]} to {libraries[-1]}" if libraries[1:] else libraries[0]
    holds = f"holds kernels for {serves}, beside a torch for CUDA {cudas}."
    if version == setting.packages.get("bitsandbytes"):
        return f"Keep bitsandbytes {version}: by the kernel catalogue it {holds} {_install_torch(case)}"
    install = f"Run `pip install --no-deps bitsandbytes=={version}`. By the kernel catalogue it {holds}"
    if _may_break_peft(setting.packages.get("peft")):
        install += " 8-bit LoRA then needs peft 0.14 or later, and that needs transformers 4.43 or later."
    if not beside_torch:
        return f"{install} It needs another torch: {_install_torch(case)}"
    if "torch" not in setting.packages:
        return f"{install} `gpumatrix advise --python PATH` tells whether your torch is new enough for it."
    return install


def _may_break_peft(version: str | None) -> bool:
    peft = to_version(version) if version else None
    return peft is None or peft < _PEFT_FOR_SOUND_BITSANDBYTES


@lru_cache(maxsize=256)
def _newest_bitsandbytes(
    cc: Capability, os: str, cuda: str | None, torch: str | None
) -> tuple[str, list[str]] | None:
    """Its version, and the CUDA releases whose libraries run on the card."""
    from ..._compat import Host, demands, fits, runs_on

    for build in reversed(builds("bitsandbytes")):
        if build.os != os or Version(build.version) < _SOUND_BITSANDBYTES:
            continue
        if torch and not fits(torch, demands("bitsandbytes", build.version, os).get("torch", "")):
            continue
        candidates = (each for each in build.cuda_versions if cuda in (None, each))
        if libraries := [each for each in candidates if runs_on(build, Host(cc, chosen_cuda=each)).usable]:
            return build.version, libraries
    return None


def _install_toolkit(case: Case) -> str:
    cc, target = case.setting.cc, case.target
    if cc and target and target.major != cc.major:
        return f"The card does not need {target.sm}: build for its own architecture, with {_arch_list(case)}."
    if cc:
        return _toolkit_for(cc)
    if target:
        return (
            f"If your card is not {target.sm}, take that target out of TORCH_CUDA_ARCH_LIST, "
            f"CMAKE_CUDA_ARCHITECTURES or the -gencode flags. If it is: {_toolkit_for(target)}"
        )
    return f"Install a CUDA toolkit for your card (13 has dropped Maxwell, Pascal and Volta). {_USE_TOOLKIT}"


def _toolkit_for(cc: Capability) -> str:
    span = toolkit_range(cc)
    if span is None:
        which = f"a CUDA toolkit whose `nvcc --list-gpu-code` names {cc.sm}"
    elif span.last:
        which = f"CUDA toolkit {span.last}, the last that builds for {cc.sm}, or one back to {span.first}"
    else:
        which = f"CUDA toolkit {span.first} or later"
    return f"Install {which}. {_USE_TOOLKIT}"


def _install_driver(case: Case) -> str:
    setting = case.setting
    span = toolkit_range(setting.cc) if setting.cc else None
    last = span.last_driver if span else None
    own = next((release.driver for release in RELEASES if release.cuda == setting.cuda), None)
    keep = "keep the driver and take a build for an older CUDA: `gpumatrix advise` names it."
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


_SENTENCES: dict[str, Callable[[Case], str]] = {
    "arch_list": _arch_list,
    "card": lambda case: case.setting.the_card,
    "install_bitsandbytes": _install_bitsandbytes,
    "install_driver": _install_driver,
    "install_toolkit": _install_toolkit,
    "install_torch": _install_torch,
}
