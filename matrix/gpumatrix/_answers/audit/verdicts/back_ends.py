"""Kernels that a package fetches or compiles as it runs. An optional back end weighs less."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_gpumatrix._core.facts import library_of

from ...._compat import idle_members
from .content import Content, is_asked_for, required_by
from .model import Obstacle, PackageVerdict


def at_run_time(contents: Mapping[str, Content]) -> Iterator[PackageVerdict]:
    for name, content in contents.items():
        if content.loose and not content.doubt and not required_by(name, contents):
            note = f"{', '.join(content.loose.only_through)} compiles kernels as it runs, and was not judged"
            yield PackageVerdict(name, content.pin.version, None, note, note=note)
        if (entry := library_of(name)) and entry.fetches:
            why = f"it fetches {entry.fetches} as it runs, and those were not judged"
            obstacle: Obstacle | None = None if required_by(name, contents) else "unknown"
            yield PackageVerdict(
                name, content.pin.version, obstacle, why, entry.source, note="" if obstacle else why
            )


def as_back_ends(
    by_kernels: Mapping[str, PackageVerdict], contents: Mapping[str, Content]
) -> Iterator[PackageVerdict]:
    """The verdicts that are milder because other packages pick this one only where it serves."""
    idle = idle_members({name: content.member for name, content in contents.items()})
    for name, found in by_kernels.items():
        entry, loose = library_of(name), contents[name].loose
        if entry and entry.fetches and found.remedy == "release" and not is_asked_for(name, contents):
            yield replace(found, obstacle="limited", lost=("its kernels",), remedy="none")
        # A source serves whichever card it is compiled for.
        is_spare = name in idle or bool(loose and _are_left_alone(loose.only_through, name, contents))
        is_only_in_doubt = found.obstacle == "unknown" and not contents[name].pin.hides_needs
        if is_spare and is_only_in_doubt and loose and loose.example.endswith(".cu"):
            why = f"once it is used it compiles kernels, such as {loose.example}, with a CUDA compiler"
            yield replace(found, obstacle="limited", why=why, lost=("its kernels, without a compiler",))


def _are_left_alone(subpackages: Sequence[str], name: str, contents: Mapping[str, Content]) -> bool:
    """Whether they belong to a dependency, and no code is sure to use them."""
    linkages = (each.linkage for each in contents.values())
    uses = (use for each in linkages for use in (*each.imports, *each.part_imports, *each.called))
    starts = tuple(f"{each}." for each in subpackages)
    is_used = (f"{use.replace(':', '.')}.".startswith(starts) for use in uses)
    return bool(starts) and not (is_asked_for(name, contents) or any(is_used))
