"""Which build lacks GPU code for the card: the log's frames, held against the kernel catalogue."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import in_range, toolkit_range

from .case import ASK_GPU, Case
from .programs import Program, programs
from .setting import Setting

if TYPE_CHECKING:
    from ..._compat import Fit

#: NVIDIA's libraries that report missing code in their own name, and are installed as packages of their own.
_NAMES_ITSELF = ("cudnn", "nccl")
_HIGHEST_BUILT = re.compile(r"\(\d\d?\.\d\)\s*-\s*\((\d\d?)\.(\d)\)")
#: Built with CUDA 10 at most. The kernel catalogue starts later.
_TORCH_BEFORE_AMPERE = "<1.7"
#: cuDNN 9.11 dropped the cards before Turing, and torch's and other programs' errors then name no cause.
_OLDEST_OF_NEW_CUDNN = Capability(7, 5)


def missing_kernels(case: Case) -> Case:
    """torch also reports the failed launch of an extension that ran before, so its words settle nothing."""
    setting = case.setting
    suspect = _suspect(case)
    case = case.saying(package=suspect.name if suspect else "")
    if case.package == "torch":
        is_admitted = "torch-lacks-card" in case.clues and case.confidence == "proven"
        case = case.proven_of("torch") if is_admitted else case.unproven()
    if setting.cc is None:
        return case.asking(ASK_GPU)
    fit = _fit(suspect, setting) if suspect else None
    if suspect is None or fit is None:
        return case
    named = f"{fit.source}: {suspect.name} {setting.version_of(suspect.distributions)}"
    if not fit.usable:
        return case.proven_of(suspect.name).citing(f"{named} lacks kernels for {setting.cc.sm}")
    case = case.citing(f"{named} holds kernels for {setting.cc.sm}")
    if fit.lost:
        return case.saying(cause=f"This build of {{package}} serves {{card}} only in part: {fit.why}.")
    case = case.unproven()
    if suspect.name == "torch":
        cause = "torch holds GPU code for {card}, so a compiled extension that ran just before lacks it."
        fix = "Keep torch as it is. Rebuild the extension in the last frames of the log with {arch_list}."
        return case.saying(package="", cause=cause, fix=fix)
    cause = "This release of {package} holds GPU code for {card}, so another build of it was loaded."
    return case.saying(cause=cause)


def torch_card_warning(case: Case) -> Case | None:
    """torch warns of any card above its highest architecture, even where that one's code runs on it."""
    from ..._binaries import Image

    cc = case.setting.cc
    found = _HIGHEST_BUILT.search(case.quote + case.excerpt.after)
    if cc and found and Image(False, Capability(int(found[1]), int(found[2]))).serves(cc, None):
        return None
    return case.asking(ASK_GPU) if cc is None else case


def failed_nvidia_call(case: Case) -> Case | None:
    """cuDNN and cuBLAS say only that a call failed. That counts where the build cannot serve the card."""
    setting = case.setting
    toolkits = toolkit_range(setting.cc) if setting.cc else None
    if setting.cc is None or toolkits is None:
        return None
    torch = setting.packages.get("torch", "")
    predates = setting.cuda is not None and setting.cuda.major < toolkits.first.major
    if predates or (setting.cc >= (8, 0) and torch and in_range(torch, _TORCH_BEFORE_AMPERE)):
        cause = "This build of {package}, and the cuDNN and cuBLAS in it, predate {card}."
        return case.saying(package=case.source.program.name, cause=cause).citing(
            f"toolkit data: {setting.cc.sm} needs CUDA {toolkits.first}, and this build is older"
        )
    suspect = _suspect(case)
    fit = _fit(suspect, setting) if suspect else None
    if fit and not fit.usable:
        return missing_kernels(case)
    if fit is None and setting.cc < _OLDEST_OF_NEW_CUDNN and "cublas" not in case.quote.lower():
        case = replace(
            case.saying(package="cudnn"), confidence="likely" if "cudnn" in case.clues else "possible"
        )
        return case.asking("cuDNN's version (--package nvidia-cudnn-cu12==V)")
    return None


def _suspect(case: Case) -> Program | None:
    torch = programs()["torch"]
    caller = case.at_fault
    if case.may_be_torch_s and (caller is None or case.is_only_a_project):
        caller = torch
    if caller and not caller.without_torch:
        fit = _fit(torch, case.setting)
        if "torch-lacks-card" in case.clues or (fit and not fit.usable):
            return torch  # whatever is built on it fails too
    above, quote = case.excerpt.before[-200:].lower(), case.quote.lower()
    speaking = (
        name for name in _NAMES_ITSELF if name in quote or re.search(f"{name} ?(?:error|warn)", above)
    )
    named = next(map(programs().get, speaking), None)
    return named if named and (caller is None or caller.entry or caller.name == "tensorflow") else caller


def _fit(program: Program, setting: Setting) -> Fit | None:
    """None unless the rules can tell for this very build."""
    name = next((name for name in program.distributions if name in setting.packages), None)
    if name is None or setting.cc is None:
        return None
    from ..._compat import Host, release_runs_on  # slow to import, and most logs do without

    cuda = str(setting.cuda) if setting.cuda else None
    fit = release_runs_on(name, setting.packages[name], Host(setting.cc, setting.os, torch_cuda=cuda))
    return None if fit.runs == "unknown" else fit
