"""The verdicts of a scan for one card."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from pytest_gpumatrix._core import Capability

from ..._binaries import Loading, PackageCode, Target
from ..._compat import Host, runs_on

_WORST_FIRST: tuple[Loading | None, ...] = ("no", None, "partly", "jit", "native")


@dataclass(frozen=True)
class Question:
    cc: Capability
    driver: Version | None
    cuda: str | None  # as the user gave it
    processor: str = "x86_64"

    @property
    def host(self) -> Host:
        return Host(self.cc, driver=self.driver, processor=self.processor, chosen_cuda=self.cuda)


@dataclass(frozen=True)
class Judgement:
    package: PackageCode
    library: str | None  # the main one
    runs: Loading | None  # None: it depends on the CUDA version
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
        host = question.host._replace(torch_cuda=torch_cuda)
        fit = runs_on(package, host, os.environ if target.is_environment else {})
        runs, reason = (
            (None, f"{fit.why}. Choose one with --cuda") if fit.runs == "unknown" else (fit.runs, fit.why)
        )
        decides = not (target.is_environment and package.name.startswith("nvidia-"))
        judgements.append(Judgement(package, fit.binary, runs, reason, decides))
    return judgements


def worst(judgements: Sequence[Judgement]) -> Loading | None:
    return min((each.runs for each in judgements if each.decides), key=_WORST_FIRST.index, default=None)


def may_not_run(judgements: Sequence[Judgement], question: Question) -> bool:
    """A gate must not pass because nobody said which of a package's binaries is meant."""
    return any(
        runs_on(each.package, question.host._replace(chosen_cuda=cuda)).runs == "no"
        for each in judgements
        if each.runs is None
        for cuda in each.package.cuda_versions
    )
