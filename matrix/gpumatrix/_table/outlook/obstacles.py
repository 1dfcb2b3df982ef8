"""What rules a feature out, or leaves it open, before any run is looked at."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from pytest_gpumatrix._core.facts import known_issues, libraries, library_of

from ..._compat import Fit, Needs, hardware_limits, missing_features, part_fits, release_runs_on
from ..._compat.catalogue import Build
from ..vocabulary import OS_NAMES
from .features import Feature
from .question import Outlook, Question


def obstacle(question: Question, feature: Feature) -> Outlook | None:
    found = (rule(question, feature) for rule in (_hardware_floor, _absent_part, _missing_code, _known_issue))
    return next(filter(None, found), None)


def build_fits(question: Question, feature: Feature) -> dict[str, Fit]:
    """Each wheel with GPU code that the feature needs, NVIDIA's libraries included, by name and version."""
    needs, torch, fits = question.needs, question.torch, {}
    host = needs.host(question.card, torch.cuda)
    for name in feature.rests_on:
        library = library_of(name)
        if library and library.gpu_code == "wheel" and name in question.versions:
            label = f"+{torch.index}" if name == "torch" and torch.index != "pypi" else ""
            version = question.versions[name] + label
            fits[f"{name} {version}"] = release_runs_on(name, version, host)
    return fits | _part_fits(torch, needs, feature.name) if "torch" in feature.rests_on else fits


@lru_cache(maxsize=4096)
def _part_fits(torch: Build, needs: Needs, feature: str) -> dict[str, Fit]:
    return {f"{name} {version}": fit for name, version, _, fit in part_fits(torch, needs, [feature])}


def _hardware_floor(question: Question, feature: Feature) -> Outlook | None:
    for limit in hardware_limits(question.needs):
        if limit.rules_out and feature.name in limit.features:
            return Outlook("no", f"A limit of the card: {limit.why}.", limit.instead, is_hardware_limit=True)
    return None


def _absent_part(question: Question, feature: Feature) -> Outlook | None:
    """Triton and NCCL come with torch on Linux alone, so Windows never borrows their answer."""
    needs = replace(question.needs, features=(feature.name,))
    if needs.os != "windows" or not missing_features(question.torch, needs):
        return None
    part = next(library for library in libraries().values() if feature.name in library.serves)
    why = f"It needs {part.name}, which torch does not bring on {OS_NAMES[needs.os]}."
    return Outlook("no", why, f"{part.instead}, or WSL")


def _missing_code(question: Question, feature: Feature) -> Outlook | None:
    for release, fit in build_fits(question, feature).items():
        if fit.runs != "unknown" and not fit.usable:
            library = library_of(release.split()[0])
            instead = (fit.floor and fit.floor.instead) or (library and library.instead) or "the CPU"
            return Outlook("no", f"{release} cannot run on the card: {fit.why} ({fit.source}).", instead)
    return None


def _known_issue(question: Question, feature: Feature) -> Outlook | None:
    for issue in known_issues().values():
        if feature.name in issue.features and issue.condition.holds(question.situation):
            return Outlook(
                "no", f"A known issue: {issue.title} ({issue.link}).", issue.fixed_in or "other versions"
            )
    return None
