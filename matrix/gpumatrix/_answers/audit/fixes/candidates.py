"""The other releases that may remove an obstacle, the smallest change first. Nothing here is resolved."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.version import Version

from pytest_gpumatrix._core.facts import in_range, library_of, parse_version

from ...._base.index import PipSettings, Unreachable, list_files, releases
from ...._base.resolving import Pin, Platform
from ...._binaries import library_in_wheel
from ...._compat import (
    COMPANIONS,
    Host,
    Needs,
    demands,
    fits,
    is_confirmed,
    lacking_parts,
    matching_companion,
    runs_on,
    torch_builds,
)
from ...._compat.catalogue import Build, builds, pinned_builds
from ..verdicts import Content, PackageVerdict, Target
from .neighbour import nearest_with

#: What a change of torch weighs besides its distance, in releases: a line for PyTorch's index, and the
#: change of each package that is compiled against one release of torch.
_ANOTHER_INDEX, _ANOTHER_PACKAGE = 3, 5
_UNSCANNED_EACH_WAY = 2
_LAST_NUMPY_1 = "1.26.4"
#: What torch pins itself, and a frozen file repeats.
WITH_TORCH = re.compile(r"nvidia-(?!ml-py).*|triton|cuda-(toolkit|bindings)")


class Candidate(NamedTuple):
    pins: dict[str, str]
    #: The GPU libraries as they would then be; None where only a scan can tell.
    contents: dict[str, Content] | None = None
    unfit_for: frozenset[Target] = frozenset()


@dataclass(frozen=True)
class Candidates:
    contents: Mapping[str, Content]
    targets: Sequence[Target]  # those with the obstacle
    platform: Platform
    sources: PipSettings | None  # None for the catalogue alone

    def to_fix(self, found: PackageVerdict) -> list[Candidate]:
        name, entry, has_torch = found.name, library_of(found.name), "torch" in self.contents
        added = [*self._adding(found.requirements), *self._supplying(found)]
        if name == "torch" or (has_torch and entry and entry.part_of and name != "triton-windows"):
            return added + self._of_torch
        goes_by_torch = found.remedy != "release" or (entry and entry.binary_per_cuda)
        of_torch = self._of_torch if has_torch and goes_by_torch else []
        if name in COMPANIONS:
            return [*self._of_companion(name), *of_torch]
        if catalogued := list(self._catalogued(name)):
            return added + catalogued + of_torch
        # What a download must tell comes last, and a missing library is no reason for any.
        return [
            *added,
            *of_torch,
            *(self._on_the_index(name, found.cannot_load) if found.remedy != "neighbours" else ()),
        ]

    @cached_property
    def _libraries(self) -> dict[str, Content]:
        """The packages that a verdict can turn on."""
        lacking = {each for content in self.contents.values() for each in content.lacks}

        def matters(name: str, each: Content) -> bool:
            linkage = each.linkage
            needs = (
                each.code
                or linkage.binaries
                or linkage.numpy_1
                or linkage.numpy_1_arrays
                or linkage.checks
                or each.lacks
                or each.absent
                or not lacking.isdisjoint((*linkage.imports, *linkage.part_imports, *linkage.called))
            )
            needs = needs or any(module.startswith(("torch", "triton")) for module in linkage.imports)
            return bool(library_of(name) or name == "numpy" or needs or linkage.supplies)

        return {name: each for name, each in self.contents.items() if matters(name, each)}

    def _adding(self, requirements: Sequence[str]) -> Iterator[Candidate]:
        """NVIDIA's libraries in the newest catalogued release that serves the cards, or an older package."""
        needs, chosen = list(map(Requirement, requirements)), {}
        if len(needs) == 1 and not library_in_wheel(needs[0].name):
            yield from self._nearest_within(needs[0])
            return
        for need in needs:
            fitting = [
                build
                for build in builds(need.name, self.platform.processor)
                if build.os == self.platform.os and build.version in need.specifier
                if all(runs_on(build, Host(target.card.cc)).usable for target in self.targets)
            ]
            if not fitting or need.name in self.contents:
                return
            chosen[need.name] = Content.of_build(fitting[-1])
        if chosen:
            yield Candidate(
                {name: each.pin.version for name, each in chosen.items()}, self._libraries | chosen
            )

    def _supplying(self, found: PackageVerdict) -> Iterator[Candidate]:
        if found.misses and self.sources and not _comes_with_torch(other := found.misses[0]):
            version = nearest_with(found.misses[1], self.contents[other].pin, self.platform, self.sources)
            yield from [Candidate({other: version})] if version else ()

    def _nearest_within(self, need: Requirement) -> Iterator[Candidate]:
        if (pin := str(need.specifier)).startswith("=="):
            yield Candidate({need.name: pin.removeprefix("==")})
        elif self.sources and need.name != "torch":  # `_of_torch` knows which builds serve the cards
            with suppress(Unreachable):
                listed = self._nearest_first(need.name, releases(list_files(need.name, self.sources)))
                yield from [Candidate({need.name: str(v)}) for v in listed if v in need.specifier][:1]

    @cached_property
    def _of_torch(self) -> list[Candidate]:
        needs = {target: self._needs(target) for target in self.targets}
        fitting = {
            target: [build for build in torch_builds(each) if not any(lacking_parts(build, each, ()))]
            for target, each in needs.items()
        }
        staying = {name: each for name, each in self._libraries.items() if not _comes_with_torch(name)}
        known = sorted({Version(build.version) for build in builds("torch")})

        def cost(build: Build) -> tuple[int, bool]:
            steps, is_down = _distance(known, build.version, self.contents["torch"].pin.version)
            moving = sum(_torch_of(each) not in (None, build.version) for each in staying.values())
            is_new_index = build.index != "pypi" and "+" not in self.contents["torch"].pin.version
            weight = steps + _ANOTHER_INDEX * is_new_index + _ANOTHER_PACKAGE * moving
            return weight, is_down

        found = []
        advised_first = dict.fromkeys(build for each in fitting.values() for build in each)
        for build in sorted(filter(is_confirmed, advised_first), key=cost):
            pins = {"torch": build.version if build.index == "pypi" else f"{build.version}+{build.index}"}
            for name in filter(self.contents.__contains__, COMPANIONS):
                if match := matching_companion(name, needs[self.targets[0]], pins["torch"], build.cuda or ""):
                    pins[name] = match
            parts = {name: Content.of_build(part) for name, part in pinned_builds(build).items() if part}
            numpy = staying.get("numpy")
            if numpy and not fits(
                numpy.pin.version, demands("torch", build.version, build.os).get("numpy", "")
            ):
                pins["numpy"] = _LAST_NUMPY_1
                parts["numpy"] = replace(numpy, pin=replace(numpy.pin, version=_LAST_NUMPY_1))
            unfit_for = frozenset(target for target in self.targets if build not in fitting[target])
            found.append(Candidate(pins, staying | parts | {"torch": Content.of_build(build)}, unfit_for))
        return found

    def _of_companion(self, name: str) -> Iterator[Candidate]:
        torch = self.contents.get("torch")
        if torch and torch.cuda and torch.cuda != "cpu":
            match = matching_companion(name, self._needs(self.targets[0]), torch.pin.version, torch.cuda)
            yield from [Candidate({name: match})] if match else ()

    def _catalogued(self, name: str) -> Iterator[Candidate]:
        os, processor, python = self.platform
        usable = (
            b
            for b in builds(name, processor)
            if b.os == os and (not python or self.platform.minor in b.pythons)
        )
        known = {Version(build.version): build for build in usable}
        torch = self.contents["torch"].pin.version.partition("+")[0] if "torch" in self.contents else None
        for version in self._nearest_first(name, sorted(known)):
            pin, content = {name: str(version)}, {name: Content.of_build(known[version])}
            its_torch = known[version].pins.get("torch")
            earlier = [
                each.pins["torch"] for v, each in known.items() if v < version and "torch" in each.pins
            ]
            if torch and earlier and not its_torch and in_range(torch, f"<{max(earlier, key=Version)}"):
                continue  # a release that stops pinning torch does not go back to an older one
            if not torch or its_torch in (None, torch):
                yield Candidate(pin, self._libraries | content)
                continue
            for pins, contents, unfit_for in self._of_torch:
                if contents and pins["torch"].partition("+")[0] == its_torch:
                    yield Candidate(pin | pins, contents | content, unfit_for)

    def _on_the_index(self, name: str, may_load_better: bool) -> Iterator[Candidate]:
        current = self.contents[name]
        if self.sources is None:
            return
        try:
            versions = self._nearest_first(name, releases(list_files(name, self.sources)))
        except Unreachable:
            return
        if not (current.code or may_load_better):
            # Its library entry or its version is all that was judged.
            for version in map(str, versions):
                content = Content(
                    Pin(name, version, current.pin.kind), doubt=current.doubt, proof=current.proof
                )
                yield Candidate({name: version}, self._libraries | {name: content})
            return
        newer = [version for version in versions if in_range(current.pin.version, f"<{version.public}")]
        older = [version for version in versions if version not in newer]
        chosen = {*older[:_UNSCANNED_EACH_WAY], *newer[:_UNSCANNED_EACH_WAY], *newer[-1:]}
        yield from (Candidate({name: str(version)}) for version in versions if version in chosen)

    def _nearest_first(self, name: str, known: list[Version]) -> list[Version]:
        current, entry = self.contents[name].pin.version, library_of(name)
        others = [version for version in known if version != parse_version(current)]
        if (
            entry and entry.binary_per_cuda
        ):  # an older one goes by what the customer's machine happens to hold
            others = [
                version for version in others if in_range(str(version), entry.binary_per_cuda.follows_torch)
            ]
        if entry and entry.gpu_code == "install-time":  # flash-attn 1 cannot replace flash-attn 2
            others = [version for version in others if in_range(current, f"<{version.major + 1}")]
        return sorted(others, key=lambda version: _distance(known, str(version), current))

    def _needs(self, target: Target) -> Needs:
        return Needs(
            (target.card,), target.os, target.driver, self.platform.python or None, processor=target.processor
        )


def _comes_with_torch(name: str) -> bool:
    entry = library_of(name)
    return name in ("torch", *COMPANIONS) or bool(entry and entry.part_of) or bool(library_in_wheel(name))


def _torch_of(content: Content) -> str | None:
    return content.code.pins.get("torch") if isinstance(content.code, Build) else None


def _distance(known: list[Version], version: str, current: str) -> tuple[int, bool]:
    """How many releases lie between the two, and whether it is a step down."""
    one, other = Version(version), parse_version(current) or known[-1]
    return abs(bisect_left(known, one) - bisect_left(known, other)), one < other
