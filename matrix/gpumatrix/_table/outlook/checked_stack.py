"""The checked stack: of the versions that ran, those with the most evidence, in the builds for a card."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

from pytest_gpumatrix._core.facts import GpuModel, processor_of, toolkit_range

from ..._compat import (
    ADVISED_LIBRARIES,
    Choice,
    Needs,
    clashes,
    cmake_flags,
    find_release,
    hardware_limits,
    install_line,
    needs_for,
    release_runs_on,
    requirement_notes,
    torch_builds,
)
from ..._compat.catalogue import Build
from ..vocabulary import version_order
from .experience import Experience
from .features import FEATURES, TOOLKIT
from .from_runs import had_versions, outlook_of, results_that_hold_at_its_size
from .models import ModelThatFits, at_its_size, largest_models, sizes_too_small
from .question import PROSPECTS, Outlook, Question

_LLAMA = "llama-cpp-python"
_INSTALLED_TOGETHER = ("torch", *ADVISED_LIBRARIES)
#: Compiled or installed on the machine, and so chosen apart from the line.
_APART = (_LLAMA, TOOLKIT)


@dataclass(frozen=True)
class CheckedStack:
    packages: dict[str, str]  # a build from PyTorch's index has its label
    install: str
    cuda: str
    apart: dict[str, str]  # the versions that the outlook assumes of what the line does not install
    notes: tuple[str, ...]
    features: dict[str, Outlook]  # the most wanted first
    settings: tuple[str, ...] = ()  # the variables to set, as NAME=VALUE
    largest_models: tuple[ModelThatFits, ...] = ()


def checked_stack(experience: Experience, needs: Needs, name: str | None = None) -> CheckedStack | None:
    """For a new environment. With several cards, each feature has the worst of their outlooks."""
    needs = replace(needs, environment=None)
    judge = _Judge(experience, needs, name)
    candidates = list(_candidates(experience, needs))
    if not candidates:
        return None
    torch, versions = max(candidates, key=lambda each: judge.merit(*each))
    apart: dict[str, str] = {}
    for extra in _APART:
        known = {runs.versions[extra] for runs in experience if extra in runs.versions}
        if options := [{extra: version} for version in known if _serves(extra, version, needs, torch)]:
            apart |= max(options, key=lambda option: judge.merit(torch, {**versions, **option}))
    label = "" if torch.index == "pypi" else f"+{torch.index}"
    packages = {**versions, "torch": torch.version + label}
    features = judge.features(torch, {**versions, **apart})
    for card in needs.cards:
        features = {name: at_its_size(found, card, name) for name, found in features.items()}
    choice = Choice(packages, tuple(packages), torch.cuda or "", torch)
    notes = (*requirement_notes(needs, choice), *_notes_on(apart, needs))
    settings = tuple(sorted({setting for found in features.values() for setting in found.settings}))
    install = install_line(packages, needs.os)
    models = tuple(largest_models(needs.cards, features))
    return CheckedStack(packages, install, choice.cuda, apart, notes, features, settings, models)


def outlook_key(experience: Experience, card: GpuModel) -> Hashable:
    """Cards with the same key have the same checked stack and outlooks, but for their names and models."""
    ran = any(card.name in (runs.emulated_card, runs.real_card) for runs in experience)
    limits = tuple(limit.features for limit in hardware_limits(needs_for([card], "linux")))
    return (
        card.cc,
        results_that_hold_at_its_size(experience, card),
        tuple(sizes_too_small(card, feature) for feature in FEATURES),
        processor_of(card),
        limits,
        card.name if ran else None,
    )


@dataclass(frozen=True)
class _Judge:
    experience: Experience
    needs: Needs
    name: str | None

    def features(self, torch: Build, versions: Mapping[str, str]) -> dict[str, Outlook]:
        questions = [
            Question(replace(self.needs, cards=(card,)), self.name or card.name, torch, versions)
            for card in self.needs.cards
        ]
        # Most features rest on the same libraries, and most runs had other versions of them.
        alike = {
            names: tuple(runs for runs in self.experience if had_versions(runs, versions, names))
            for names in {tuple(feature.rests_on) for feature in FEATURES.values()}
        }
        return {
            name: min(
                (outlook_of(alike[tuple(feature.rests_on)], question, feature) for question in questions),
                key=lambda found: PROSPECTS.index(found.outlook),
            )
            for name, feature in FEATURES.items()
        }

    def merit(self, torch: Build, versions: Mapping[str, str]) -> tuple[object, ...]:
        """The wanted features come first, then all of them; of equals, the newest versions win."""
        features = self.features(torch, versions)
        every = Counter(found.outlook for found in features.values())
        wanted = Counter(features[name].outlook for name in self.needs.features if name in features)
        counts = ((own["works"] + own["expected"], -own["no"], own["works"]) for own in (wanted, every))
        return (*counts, [version_order(version) for version in versions.values()])


def _candidates(experience: Experience, needs: Needs) -> Iterator[tuple[Build, dict[str, str]]]:
    """Versions that were only simulated stand in where nothing ran on a GPU."""
    builds = torch_builds(needs)
    on_a_gpu = [runs for runs in experience if not runs.simulated]
    stacks = {
        (tuple(runs.versions[name] for name in _INSTALLED_TOGETHER), runs.torch_cuda or "")
        for runs in on_a_gpu or experience
        if runs.versions.keys() >= {*_INSTALLED_TOGETHER}
    }
    for numbers, ran_with in sorted(stacks):
        versions = dict(zip(_INSTALLED_TOGETHER, numbers, strict=True))
        fitting = [build for build in builds if build.version == versions["torch"]]
        fitting = [build for build in fitting if not _lacks_a_card(versions, build, needs)]
        releases = filter(None, (find_release(name, version) for name, version in versions.items()))
        installs = all(release.runs_on(needs.python) for release in releases)
        if fitting and installs and not any(clashes(versions, needs.os)):
            yield next((build for build in fitting if build.cuda == ran_with), fitting[0]), versions


def _lacks_a_card(versions: Mapping[str, str], torch: Build, needs: Needs) -> bool:
    hosts = [needs.host(card, torch.cuda) for card in needs.cards]
    fits = (release_runs_on(name, versions[name], host) for name in ADVISED_LIBRARIES for host in hosts)
    return any(fit.runs != "unknown" and not fit.usable for fit in fits)


def _notes_on(apart: Mapping[str, str], needs: Needs) -> Iterator[str]:
    if TOOLKIT in apart:
        yield f"What is compiled on the machine was checked with the CUDA toolkit {apart[TOOLKIT]}."
    if _LLAMA in apart:
        yield f"For llama.cpp, set {cmake_flags(needs)} and install {_LLAMA}=={apart[_LLAMA]}."


def _serves(name: str, version: str, needs: Needs, torch: Build) -> bool:
    """A toolkit must build for the cards, and torch builds extensions only with its own major release."""
    if name != TOOLKIT:
        return True
    release, _ = version_order(version)
    ranges = [toolkit_range(card.cc) for card in needs.cards]
    same_major = str(release.major) == (torch.cuda or "").partition(".")[0]
    return same_major and all(toolkits and toolkits.holds(release) for toolkits in ranges)
