"""Tries changes of one package's pin until each card that it hinders has one that helps."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...._base import RunError
from ...._base.config import Wanted, requirement_name
from ...._base.index import Unreachable, is_torch_index
from ...._base.resolving import Platform
from ..resolving import Resolution, Resolver, Unsatisfiable
from ..verdicts import Content, PackageVerdict, Target, contents_of, judge, left_over, pinned_in, with_names
from . import outcome
from .candidates import WITH_TORCH, Candidate, Candidates
from .glance import lacks_code_too
from .outcome import Verdicts

_MOST_FAILURES, _MOST_LOOSENINGS = 5, 4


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

    @cached_property
    def findings(self) -> Callable[[Target], dict[str, PackageVerdict]]:
        return cache(self._judged)

    def _judged(self, target: Target) -> dict[str, PackageVerdict]:
        """A package that the installer takes from elsewhere is not blocked by the index's build of it."""
        found = judge(self.contents, target, self.ignored)
        for each in left_over(self.resolution.unaccounted, self.ignored):
            other = found.get(each.name)
            why = f"; the index's build is {other.verdict}: {other.why}" if other and other.obstacle else ""
            found[each.name] = replace(each, why=each.why + why)
            if each.name == "torch":
                found |= {n: replace(f, obstacle="unknown") for n, f in found.items() if f.follows_torch}
        return found

    @property
    def pinned(self) -> set[str]:
        return pinned_in(self.wanted)

    def changes_of(self, name: str, hindered: Sequence[Target]) -> Iterator[Change]:
        """One change for all the hindered cards where there is one, and else one for each group of them."""
        before = {target: self.findings(target) for target in self.targets}
        candidates = Candidates(self.contents, hindered, self.platform, self.resolution.sources).to_fix(
            before[hindered[0]][name]
        )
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
            conda=tuple(line for line in self.wanted.conda if requirement_name(line) != name),
            checkouts=tuple(each for each in self.wanted.checkouts if canonicalize_name(each.name) != name),
            declared=(),
        )
        is_changed = (wanted.lines, wanted.checkouts) != (self.wanted.lines, self.wanted.checkouts)
        resolution = self._resolve(wanted) if is_changed else None
        return self._read(wanted, resolution) if resolution and name not in resolution.pins else None

    def _foresee(
        self, name: str, candidate: Candidate, before: Mapping[Target, Verdicts], hindered: Sequence[Target]
    ) -> _Prospect:
        if candidate.contents is None:
            return _Prospect(candidate.pins, set(hindered))
        fit = [target for target in hindered if target not in candidate.unfit_for]
        after = {target: judge(candidate.contents, target, self.ignored) for target in fit}
        helps = {target for target in fit if outcome.helps(name, before[target], after[target])}
        others = (target for target in self.targets if helps and target not in hindered)
        harms = sum(outcome.harms(before[t], judge(candidate.contents, t, self.ignored)) for t in others)
        return _Prospect(candidate.pins, helps, harms)

    def _try(
        self, name: str, pins: dict[str, str], before: Mapping[Target, Verdicts], hoped_for: set[Target]
    ) -> Change | None:
        self.resolver.progress(f"trying {as_lines(pins)} for {self.platform.os}")
        loosened: set[str] = set()
        for _ in range(_MOST_LOOSENINGS):
            try:
                resolution = self._resolve(wanted := self._changed(pins, loosened))
                break
            except Unsatisfiable as error:
                if not (in_the_way := (self.pinned & error.named) - loosened - pins.keys()):
                    return None
                loosened |= in_the_way
        else:
            return None
        if all(self._stays_blocked(resolution, target) for target in hoped_for):
            return None
        # What a change adds may be as large as TensorFlow, and is not read for an obstacle that stays.
        own = {
            n: pin
            for n, pin in resolution.pins.items()
            if n in self.contents or n in pins or WITH_TORCH.fullmatch(n)
        }
        if name in own and own != resolution.pins:
            part = self._read(wanted, replace(resolution, pins=own), is_partial=True)
            if all(part.findings(target)[name].why == before[target][name].why for target in hoped_for):
                return None
        after = self._read(wanted, resolution)
        judged = {target: after.findings(target) for target in self.targets}
        helps = [t for t in self.targets if t in hoped_for and outcome.helps(name, before[t], judged[t])]
        harms = [target for target in self.targets if outcome.harms(before[target], judged[target])]
        taken = {
            each: after.contents[each].pin.version
            for each in (*pins, *sorted(loosened))
            if each in after.contents
        }
        moved = {
            n: v for n, v in taken.items() if n not in self.contents or self.contents[n].pin.version != v
        }
        return Change(moved, after, helps, harms) if helps and moved else None

    def _stays_blocked(self, after: Resolution, target: Target) -> bool:
        """Whether a package that moves will block the card as it does now, which no fix may do."""
        return any(
            lacks_code_too(self.contents[name], pin, target, after.sources)
            for name, was in self.findings(target).items()
            if was.verdict == "blocked" and not was.follows_torch
            if (pin := after.pins.get(name)) and pin.kind == "wheel" and pin.version != was.version
        )

    def _resolve(self, wanted: Wanted) -> Resolution:
        resolution = self.resolver.resolve(wanted, self.platform)
        if resolution.failure:
            raise RunError(resolution.failure)
        return resolution

    def _read(self, wanted: Wanted, resolution: Resolution, is_partial: bool = False) -> Setup:
        try:
            contents = contents_of(
                resolution,
                self.platform,
                self.resolver.progress,
                strict=True,
                is_partial=is_partial,
                wanted=wanted,
            )
        except Unreachable as error:  # a search that fails for the network is not kept
            raise RunError(str(error)) from None
        # The changed lines of a lock name all its packages, and those are wanted no more than before.
        named = {name for name, each in (contents | dict(self.contents)).items() if each.is_named}
        contents = with_names(contents, named.__contains__)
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
            ties=tuple(
                tie for tie in self.wanted.ties if not (tie.package in pins and is_torch_index(tie.url))
            ),
            declared=(),  # a fix changes pyproject.toml too
            is_locked=False,
        )


def as_lines(pins: Mapping[str, str]) -> str:
    return " ".join(f"{name}=={version}" for name, version in pins.items())
