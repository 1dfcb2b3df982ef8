"""Tries changes of one package's pin until each card that it hinders has one that helps."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.facts import library_of

from ...._base import RunError
from ...._base.config import Wanted, requirement_name
from ..resolving import Platform, Resolution, Resolver, Unsatisfiable
from ..verdicts import WORST_FIRST, Content, PackageVerdict, Target, contents_of, judge
from .candidates import Candidate, Candidates

_MOST_FAILURES, _MOST_LOOSENINGS = 5, 4
#: What torch pins itself, and a frozen file repeats.
WITH_TORCH = re.compile(r"nvidia-(?!ml-py).*|triton|cuda-(toolkit|bindings)")
_Findings = Mapping[str, PackageVerdict]


class Change(NamedTuple):
    pins: dict[str, str]
    after: Setup
    helps: list[Target]
    harms: list[Target]  # where it blocks a package that was not blocked


class _Prospect(NamedTuple):
    """What a candidate would do, as far as can be told before it is resolved."""

    pins: dict[str, str]
    helps: set[Target]
    harms: int = 0

    def rank(self, left: set[Target]) -> tuple[int, int]:
        return -len(self.helps & left), self.harms


@dataclass(frozen=True)
class Setup:
    """Requirements, and what they come to on the targets of one platform."""

    wanted: Wanted
    platform: Platform
    resolver: Resolver
    resolution: Resolution
    contents: Mapping[str, Content]
    targets: Sequence[Target]
    ignored: Collection[str]

    def findings(self, target: Target) -> dict[str, PackageVerdict]:
        return judge(self.contents, target, self.ignored)

    @property
    def pinned(self) -> set[str]:
        needs = map(Requirement, (*self.wanted.lines, *self.wanted.constraints))
        return {canonicalize_name(need.name) for need in needs if need.specifier}

    def changes_of(self, name: str, hindered: Sequence[Target]) -> Iterator[Change]:
        """One change for all the hindered cards where there is one, and else one for each group of them."""
        before = {target: self.findings(target) for target in self.targets}
        candidates = Candidates(self.contents, hindered, self.platform, self.resolution.sources).to_fix(name)
        waiting = [self._foresee(name, candidate, before, hindered) for candidate in candidates]
        release, left, failures = self.contents[name].pin.version.partition("+")[0], set(hindered), 0
        while failures < _MOST_FAILURES and (useful := [each for each in waiting if each.helps & left]):
            best = min(useful, key=lambda each: each.rank(left))
            waiting.remove(best)
            change = self._try(name, best.pins, before, best.helps & left)
            if change is None:
                failures += 1
                continue
            if change.pins.keys() - best.pins.keys():  # another build of the same release may move less
                equals = (each for each in useful if each is not best and each.rank(left) <= best.rank(left))
                same = next(
                    (each for each in equals if each.pins.get(name, "").startswith(f"{release}+")), None
                )
                other = same and self._try(name, same.pins, before, same.helps & left)
                change = other if other and len(other.pins) < len(change.pins) else change
            left -= set(change.helps)
            yield change

    def without(self, name: str) -> Setup | None:
        """None if another package requires it."""
        wanted = replace(
            self.wanted,
            lines=tuple(line for line in self.wanted.lines if requirement_name(line) != name),
            checkouts=tuple(each for each in self.wanted.checkouts if canonicalize_name(each.name) != name),
        )
        after = self._resolved(wanted) if wanted != self.wanted else None
        return after if after and name not in after.contents else None

    def _foresee(
        self, name: str, candidate: Candidate, before: Mapping[Target, _Findings], hindered: Sequence[Target]
    ) -> _Prospect:
        if candidate.contents is None:
            return _Prospect(candidate.pins, set(hindered))
        fit = [target for target in hindered if target not in candidate.unfit_for]
        after = {target: judge(candidate.contents, target, self.ignored) for target in fit}
        helps = {target for target in fit if _helps(name, before[target], after[target])}
        others = (target for target in self.targets if helps and target not in hindered)
        harms = sum(_harms(before[t], judge(candidate.contents, t, self.ignored)) for t in others)
        return _Prospect(candidate.pins, helps, harms)

    def _try(
        self, name: str, pins: dict[str, str], before: Mapping[Target, _Findings], hoped_for: set[Target]
    ) -> Change | None:
        self.resolver.progress(f"trying {as_lines(pins)} for {self.platform.os}")
        loosened: set[str] = set()
        for _ in range(_MOST_LOOSENINGS):
            try:
                after = self._resolved(self._changed(pins, loosened))
                break
            except Unsatisfiable as error:
                named = map(canonicalize_name, re.findall(r"[A-Za-z][\w.-]*(?=[\[{=<>~!])", error.complaint))
                if not (in_the_way := self.pinned.intersection(named) - loosened - pins.keys()):
                    return None
                loosened |= in_the_way
        else:
            return None
        judged = {target: after.findings(target) for target in self.targets}
        helps = [t for t in self.targets if t in hoped_for and _helps(name, before[t], judged[t])]
        harms = [target for target in self.targets if _harms(before[target], judged[target])]
        taken = {
            each: after.contents[each].pin.version
            for each in (*pins, *sorted(loosened))
            if each in after.contents
        }
        moved = {
            n: v for n, v in taken.items() if n not in self.contents or self.contents[n].pin.version != v
        }
        return Change(moved, after, helps, harms) if helps and moved else None

    def _resolved(self, wanted: Wanted) -> Setup:
        """A trial does not download another release of a package that holds no GPU code."""
        resolution = self.resolver.resolve(wanted, self.platform)
        if resolution.failure:
            raise RunError(resolution.failure)
        plain = {name for name, each in self.contents.items() if not (each.code or each.doubt)}
        contents = contents_of(resolution, self.platform, self.resolver.progress, plain)
        return replace(self, wanted=wanted, resolution=resolution, contents=contents)

    def _changed(self, pins: Mapping[str, str], loosened: Collection[str]) -> Wanted:
        moves_torch = "torch" in pins or "torch" in loosened

        def kept(lines: tuple[str, ...]) -> Iterator[str]:
            for need in filter(lambda need: self.platform.holds(need.marker), map(Requirement, lines)):
                name = canonicalize_name(need.name)
                if name in pins or name in loosened:
                    yield f"{name}[{','.join(sorted(need.extras))}]" if need.extras else name
                elif not (moves_torch and WITH_TORCH.fullmatch(name)):
                    yield str(need)

        return replace(
            self.wanted,
            lines=(*kept(self.wanted.lines), *as_lines(pins).split()),
            constraints=tuple(line for line in kept(self.wanted.constraints) if Requirement(line).specifier),
            ties=tuple(tie for tie in self.wanted.ties if tie.package not in pins),
            is_locked=False,
        )


def as_lines(pins: Mapping[str, str]) -> str:
    return " ".join(f"{name}=={version}" for name, version in pins.items())


def _helps(name: str, before: _Findings, after: _Findings) -> bool:
    now = _counterpart(name, after)
    if now is None or now.verdict == "unknown" or _harms(before, after):
        return False
    brings_a_fault = any(
        each.is_reported and not (n in before and before[n].is_reported) for n, each in after.items()
    )
    return WORST_FIRST.index(now.verdict) > WORST_FIRST.index(before[name].verdict) and not brings_a_fault


def _harms(before: _Findings, after: _Findings) -> bool:
    """What the change moves must not be blocked, nor what was blocked only through torch."""
    for name, finding in after.items():
        if finding.verdict in ("blocked", "unknown") and not finding.follows_torch:
            was = _counterpart(name, before)
            if was is None or was.follows_torch or was.verdict not in ("blocked", finding.verdict):
                return True
            if finding.verdict == "blocked" and finding.version != was.version:
                return True
    return False


def _counterpart(name: str, findings: _Findings) -> PackageVerdict | None:
    """Another build of torch brings NVIDIA's libraries under other names."""
    entry = library_of(name)
    return next(filter(None, map(findings.get, (name, *(entry.distributions if entry else ())))), None)
