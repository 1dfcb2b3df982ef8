"""The verdicts of a scan for one card."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from pytest_gpumatrix._core import Capability

from ..._binaries import GpuCode, PackageCode, Target, Verdict, driver_for_ptx, file_name

_WORST_FIRST: tuple[Verdict | None, ...] = ("no", None, "partly", "jit", "native")


@dataclass(frozen=True)
class Question:
    cc: Capability
    driver: Version | None
    cuda: str | None  # as the user gave it


@dataclass(frozen=True)
class Judgement:
    package: PackageCode
    library: str | None  # the main one
    runs: Verdict | None  # None: it depends on the CUDA version
    reason: str
    #: NVIDIA's libraries in an environment are only notes: torch calls each on the cards that it serves.
    decides: bool


def judge(target: Target, all_targets: Sequence[Target], question: Question) -> list[Judgement]:
    named_beside = {other.torch_cuda for other in all_targets if other.torch_cuda}
    torch_cuda = target.torch_cuda
    if not torch_cuda and not target.is_environment and len(named_beside) == 1:
        torch_cuda = named_beside.pop()
    judgements = []
    for package in target.packages:
        cuda = question.cuda or package.cuda_beside(torch_cuda, os.environ if target.is_environment else {})
        if cuda is None and len(package.cuda_versions) == 1:
            cuda = package.cuda_versions[0]
        library = package.main_library(question.cc, cuda)
        reason = (
            _by_library(package, library, question) if library else _without_library(package, cuda, question)
        )
        runs = package.runs(question.cc, cuda, question.driver)
        decides = not (target.is_environment and package.name.startswith("nvidia-"))
        judgements.append(Judgement(package, library, runs, reason, decides))
    return judgements


def worst(judgements: Sequence[Judgement]) -> Verdict | None:
    return min((each.runs for each in judgements if each.decides), key=_WORST_FIRST.index, default=None)


def _by_library(package: PackageCode, library: str, question: Question) -> str:
    code, cc, name = package.libraries[library], question.cc, file_name(library)
    loads = code.loads(cc, question.driver)
    if loads["no"] and code.loads(cc)["no"] < loads["no"]:
        return f"the PTX in {name} needs driver {_driver_for_jit(code, cc)} or newer"
    runs = code.runs(cc, question.driver)
    if runs == "native":
        return f"{name} holds cubins for it"
    if runs == "partly":
        share = f"{loads['no']} of the {loads.total()} fatbins in {name}"
        return f"{share} hold nothing for it; that matters only if their kernels are called"
    if runs == "no":
        return f"{name} holds no cubin or PTX for it"
    driver = _driver_for_jit(code, cc)
    needs = f", which needs driver {driver} or newer" if driver and not question.driver else ""
    return f"the driver compiles the PTX in {name} on first use{needs}"


def _driver_for_jit(code: GpuCode, cc: Capability) -> int:
    """The oldest driver branch with which as many fatbins load as with any."""
    images = {image for fatbin in code.fatbins + code.objects for image in fatbin}
    branches = sorted({driver_for_ptx(image.ptx_version) for image in images})
    return next(b for b in branches if code.loads(cc, Version(str(b))) == code.loads(cc))


def _without_library(package: PackageCode, cuda: str | None, question: Question) -> str:
    if not package.cuda_versions:
        return "this build holds no CUDA code"
    if cuda == "cpu":
        return "the torch beside it is a CPU build"
    if cuda:
        others = ", ".join(version for version in package.cuda_versions if version != cuda)
        return f"it has no library for CUDA {cuda} and this card; its others are for CUDA {others or cuda}"
    versions: dict[Verdict | None, list[str]] = {}
    for version in package.cuda_versions:
        versions.setdefault(package.runs(question.cc, version, question.driver), []).append(version)
    answers = "; ".join(f"{runs} with CUDA {', '.join(each)}" for runs, each in versions.items())
    return answers if len(versions) == 1 else f"{answers}. Choose one with --cuda"
