"""The libraries that a build of torch brings, such as cuDNN and NCCL, and the cards that they leave out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_gpumatrix._core.facts import GpuModel, Library, libraries, library_of

from .catalogue import Build, pinned_builds
from .fit import Fit, entry_runs_on, runs_on
from .needs import Needs


class LackingPart(NamedTuple):
    """A library of torch's that cannot run on a card."""

    library: Library
    release: str  # its distribution and version
    card: GpuModel
    fit: Fit


def lacking_parts(
    build: Build | None, needs: Needs, features: Sequence[str] | None = None
) -> Iterator[LackingPart]:
    """Of that build, or with None of the installed torch.

    With `features`, only the parts that these features or torch's main job need.
    """
    for name, version, card, fit in (
        _installed(needs, features) if build is None else part_fits(build, needs, features)
    ):
        library = library_of(name)
        if library and fit.runs != "unknown" and not fit.usable:
            yield LackingPart(library, f"{name} {version}", card, fit)


def missing_features(build: Build | None, needs: Needs) -> set[str]:
    """The wanted features whose part cannot run on a card, or which that torch is not known to bring."""
    served = {feature for library in libraries().values() if library.part_of for feature in library.serves}
    wanted = served & {*needs.features}
    if not wanted:
        return set()
    known = build or (needs.environment.build("torch") if needs.environment else None)
    names = [*(known.pins if known else ()), *(() if build else needs.installed)]
    brought = {feature for library in filter(None, map(library_of, names)) for feature in library.serves}
    lost = {
        feature for part in lacking_parts(build, needs, needs.features) for feature in part.library.serves
    }
    return wanted - (brought - lost)


_Judged = Iterator[tuple[str, str, GpuModel, Fit]]


def part_fits(build: Build, needs: Needs, features: Sequence[str] | None) -> _Judged:
    """Each part's distribution and version, and how it runs on each card."""
    names = [name for name in build.pins if _matters(name, features)]
    for name, part in pinned_builds(build, names).items():
        for card in needs.cards:
            host, version = needs.host(card, build.cuda), build.pins[name]
            yield name, version, card, runs_on(part, host) if part else entry_runs_on(name, version, host)


def _installed(needs: Needs, features: Sequence[str] | None) -> _Judged:
    environment = needs.environment
    if environment is None:
        return
    names = [name for name in environment.packages if _matters(name, features)]
    for name in names:
        for card in needs.cards:
            yield name, environment.versions[name], card, environment.fit(name, card.cc, card.name)
    if not names and (build := environment.build("torch")):  # on Windows they lie inside torch
        yield from part_fits(build, needs, features)


def _matters(name: str, features: Sequence[str] | None) -> bool:
    library = library_of(name)
    if library is None or library.part_of != "torch" or library.seldom_used:
        return False
    return features is None or not library.serves or bool({*library.serves} & {*features})
