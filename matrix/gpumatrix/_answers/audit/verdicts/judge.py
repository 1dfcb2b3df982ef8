"""Each package's verdict on one card and OS: by its kernels, by what it needs to load, and by reports."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from packaging.utils import canonicalize_name

from pytest_gpumatrix._core import can_prefetch
from pytest_gpumatrix._core.facts import Condition, KnownIssue, Situation, known_issues, library_of

from ...._base.config import Unaccounted
from ...._compat import (
    COMPANIONS,
    Host,
    LoadProblem,
    clashes,
    companion_fits,
    find_release,
    load_problems,
    runs_on,
)
from ...._compat.catalogue import find_build
from .back_ends import as_back_ends, at_run_time
from .content import Content
from .kernels import by_borrowed_kernels, by_kernels
from .model import WORST_FIRST, Obstacle, PackageVerdict, Remedy, Target

_OBSTACLES: dict[str, Obstacle] = {
    "fails": "blocked",
    "doubt": "unknown",
    "system": "limited",
    "feature": "limited",
}


def judge(
    contents: Mapping[str, Content], target: Target, ignored: Collection[str] = ()
) -> dict[str, PackageVerdict]:
    """`ignored` are the packages whose obstacles the user accepts."""
    torch, card = contents.get("torch"), target.card
    host = Host(card.cc, target.os, target.driver, torch.cuda if torch else None, target.processor, card.name)
    found = {name: by_kernels(content, host, torch) for name, content in sorted(contents.items())}
    found |= {each.name: each for each in as_back_ends(found, contents)}
    versions = {name: content.pin.version for name, content in contents.items() if content.pin.version}
    install = {name: content.member for name, content in contents.items()}
    problems = (*load_problems(install, host), *_companions_from_pypi(versions, host))
    for each in (*(_by_loading(problem, contents) for problem in problems), *at_run_time(contents)):
        found[each.name] = _joined(found[each.name], each)
    for each in by_borrowed_kernels(contents, host):
        found[each.name] = _joined(found[each.name], each)
    for each in _reported(
        versions,
        target,
        {name for name, each in found.items() if each.cannot_load and each.obstacle == "blocked"},
    ):
        if found[each.name].obstacle in (None, "limited"):
            found[each.name] = _joined(found[each.name], each)
    found |= {name: _accepted(found[name]) for name in ignored if name in found}
    if torch and found["torch"].obstacle == "blocked":
        followers = [name for name, content in contents.items() if _follows_torch(content, host)]
        found |= {
            name: replace(found[name], follows_torch=True)
            for name in followers
            if not found[name].cannot_load
        }
    return found


def left_over(unaccounted: Iterable[Unaccounted], ignored: Collection[str]) -> Iterator[PackageVerdict]:
    """What the project's installer would use and the resolution did not."""
    for name, why, fix in unaccounted:
        found = PackageVerdict(name, "", "unknown", why, "the project's files and uv's resolution", fix=fix)
        yield _accepted(found) if canonicalize_name(name) in ignored else found


def _companions_from_pypi(versions: Mapping[str, str], host: Host) -> Iterator[LoadProblem]:
    """torchvision and torchaudio compare their CUDA release with torch's as they are imported."""
    torch, _, label = versions.get("torch", "").partition("+")
    usual = (
        find_build("torch", torch, host.os or "", processor=host.processor)
        if label.startswith("cu")
        else None
    )
    for name in filter(versions.__contains__, COMPANIONS if usual and usual.cuda != "cpu" else ()):
        release = None if "+" in versions[name] else find_release(name, versions[name])
        is_for_this_torch = release and torch.startswith(f"{release.built_with}.")
        if (
            usual
            and is_for_this_torch
            and not companion_fits(name, versions[name], usual.cuda, host.torch_cuda)
        ):
            why = f"PyPI's build is for CUDA {usual.cuda}, and refuses a torch for CUDA {host.torch_cuda}"
            yield LoadProblem(name, "fails", why, "what it checks as it is imported", "torch")


def _by_loading(problem: LoadProblem, contents: Mapping[str, Content]) -> PackageVerdict:
    if problem.outcome == "note":
        return PackageVerdict(problem.package, "", None, problem.why, note=problem.why)
    remedy: Remedy = "neighbours"
    if problem.other:
        remedy = "either" if problem.other in contents and problem.outcome != "doubt" else "none"
    return PackageVerdict(
        problem.package,
        contents[problem.package].pin.version,
        _OBSTACLES[problem.outcome],
        problem.why,
        problem.evidence,
        (problem.lost,) if problem.lost else (),
        remedy,
        misses=(problem.other, problem.use) if problem.use else None,
        requirements=problem.requirements,
        cannot_load=True,
    )


def _reported(
    versions: dict[str, str], target: Target, unloadable: Collection[str]
) -> Iterator[PackageVerdict]:
    """What no binary shows: known faults, and needs of one package on another that no metadata states."""
    card = target.card
    situation = Situation(
        target.os, card.cc, card.name, prefetch=can_prefetch(card.cc, target.os), packages=versions
    )
    for issue, condition in _issues_of_packages():
        name = condition.packages[0].name
        if name in versions and condition.holds(situation):
            why = f"{issue.title}, which affects {', '.join(issue.features)}"
            evidence = f"reported: {issue.link}"
            yield PackageVerdict(
                name, versions[name], "limited", why, evidence, issue.features, "release", is_reported=True
            )
    for package, needs, specifier in clashes(versions, target.os):
        if package in unloadable:  # it has the blame already
            continue
        why = f"{package} {versions[package]} needs {needs}{specifier}"
        lost = (f"what {package} does with it",)
        evidence = f"what {package} checks or imports as it runs"
        yield PackageVerdict(
            needs,
            versions[needs],
            "limited",
            why,
            evidence,
            lost,
            "release",
            needs + specifier,
            is_reported=True,
        )


@cache
def _issues_of_packages() -> list[tuple[KnownIssue, Condition]]:
    return [(issue, issue.condition) for issue in known_issues().values() if issue.condition.packages]


def _joined(earlier: PackageVerdict, later: PackageVerdict) -> PackageVerdict:
    """The graver of two obstacles, or both if they are as grave."""
    if later.obstacle is None:
        return replace(
            earlier,
            why=f"{earlier.why}; {later.why}",
            note="; ".join(filter(None, (earlier.note, later.note))),
        )
    if earlier.obstacle is None or WORST_FIRST.index(later.obstacle) < WORST_FIRST.index(earlier.obstacle):
        return replace(later, proof=earlier.proof)
    if later.obstacle != earlier.obstacle:
        return earlier
    return replace(
        earlier,
        why=f"{earlier.why}; {later.why}",
        evidence="; ".join(dict.fromkeys((earlier.evidence, later.evidence))),
        lost=tuple(dict.fromkeys(earlier.lost + later.lost)),
        remedy=later.remedy if earlier.remedy in ("none", later.remedy) else "either",
        instead=earlier.instead or later.instead,
        misses=earlier.misses or later.misses,
        requirements=earlier.requirements + later.requirements,
        cannot_load=earlier.cannot_load or later.cannot_load,
        is_reported=earlier.is_reported or later.is_reported,
    )


def _accepted(found: PackageVerdict) -> PackageVerdict:
    if found.verdict == "clear":
        return found
    return replace(found, obstacle=None, why=f"ignored, though {found.verdict}: {found.why}", proof="ignored")


def _follows_torch(content: Content, host: Host) -> bool:
    """One with a binary for each CUDA release does, if any of them would serve the card."""
    code, entry = content.code, library_of(content.pin.name)
    if content.pin.kind == "absent":
        return False
    if code and code.cuda_versions:
        return any(runs_on(code, host._replace(chosen_cuda=cuda)).usable for cuda in code.cuda_versions)
    return content.pin.name in COMPANIONS or bool(entry and entry.part_of)
