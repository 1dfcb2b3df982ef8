"""Which release to install in place of the one that failed. None is named that has dropped the card."""

from __future__ import annotations

from functools import lru_cache

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import parse_version

from ..._compat.catalogue import Build, builds, pinned_builds
from .case import Case
from .programs import Program

#: Without the int8 fallback, the unguarded prefetch and the import of triton.ops.
_SOUND_BITSANDBYTES = Version("0.45.5")
_PEFT_FOR_SOUND_BITSANDBYTES = Version("0.14")
#: Assumed where the card is unknown, since releases drop it first.
_OLDEST_CARD = Capability(5, 0)
_ASK_ADVISE = "`gpumatrix advise` names the versions that hold kernels for your card; the newest may not."


def install_torch(case: Case) -> str:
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


def install_bitsandbytes(case: Case) -> str:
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
        return f"Keep bitsandbytes {version}: by the kernel catalogue it {holds} {install_torch(case)}"
    install = f"Run `pip install --no-deps bitsandbytes=={version}`. By the kernel catalogue it {holds}"
    if _may_break_peft(setting.packages.get("peft")):
        install += " 8-bit LoRA then needs peft 0.14 or later, and that needs transformers 4.43 or later."
    if not beside_torch:
        return f"{install} It needs another torch: {install_torch(case)}"
    if "torch" not in setting.packages:
        return f"{install} `gpumatrix advise --python PATH` tells whether your torch is new enough for it."
    return install


def _may_break_peft(version: str | None) -> bool:
    peft = parse_version(version) if version else None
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


def release_with_kernels(program: Program, case: Case) -> str | None:
    """The newest catalogued release that serves the card, other than the installed one."""
    setting = case.setting
    cc = setting.cc
    if cc is None:
        return None
    installed = [name for name in program.distributions if name in setting.packages]
    names = (*installed, *program.distributions)
    candidates = (build for name in names for build in reversed(_builds_for(name, setting.os)))
    build = next((build for build in candidates if _serves(build, cc)), None)
    if build is None or build.version == setting.packages.get(build.package):
        return None
    pinned_by_torch = program.entry is not None and program.entry.part_of == "torch"
    line = f"pip install {'--no-deps ' if pinned_by_torch else ''}{build.package}=={build.version}"
    first = f"Uninstall {installed[0]}. " if installed and build.package not in installed else ""
    torch = f", and brings torch {build.pins['torch']}" if "torch" in build.pins else ""
    return f"{first}Run `{line}`. By the kernel catalogue it holds kernels for {cc.sm}{torch}."


def release_for_torch(program: Program, case: Case) -> str | None:
    """The newest catalogued release that was compiled against the installed torch."""
    torch, _, index = case.setting.packages.get("torch", "").partition("+")
    candidates = (build for name in program.distributions for build in _builds_for(name, case.setting.os))
    matching = [build for build in candidates if torch and build.pins.get("torch") == torch]
    if not matching:
        return None
    build = matching[-1]
    # pip takes a build for another CUDA, or for none, as the same version and would do nothing.
    is_installed = case.setting.packages.get(build.package, "").partition("+")[0] == build.version
    again = " --force-reinstall" if is_installed else ""
    source = f" from the index of your torch ({index})" if index else ""
    return f"Run `pip install --no-deps{again} {build.package}=={build.version}`{source}."


def _builds_for(distribution: str, os: str | None) -> list[Build]:
    return [
        build for build in builds(distribution) if build.os == ("windows" if os == "windows" else "linux")
    ]


def _serves(build: Build, cc: Capability) -> bool:
    from ..._compat import Host, runs_on

    parts = filter(None, (build, pinned_builds(build).get("torch")))
    return all(runs_on(part, Host(cc)).usable for part in parts)
