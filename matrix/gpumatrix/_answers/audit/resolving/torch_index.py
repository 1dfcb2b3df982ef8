"""PyTorch's own index: asked for a build such as `+cu126`, and replaced by the catalogue when silent."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...._base.config import USUAL_INDEXES, Tie
from ...._base.index import PYPI, is_torch_index, torch_index
from ...._base.resolving import Pin, Request
from ...._compat import COMPANIONS, known_releases
from ...._compat.catalogue import Build, builds

_LABELLED = re.compile(r"===?([^,]+\+(cpu|cu\d+))")
_FOLDER = re.compile(r"(?<!nightly)/(cpu|cu\d+|torch_stable\.html)/?$")
_PROBLEM = "PyTorch's index cannot be reached"


def with_labels_tied(request: Request) -> Request | None:
    """A pin such as `2.7.1+cu126` names its index by itself. None if that adds nothing."""
    untied = {name: pin for name, pin in _labelled_pins(request).items() if not request.tie_of(name)}
    if request.sources.no_index or not torch_index() or not untied:
        return None
    ties = (Tie(name, f"{torch_index()}/{pin.partition('+')[2]}") for name, pin in untied.items())
    return request.changed(ties=(*request.wanted.ties, *ties))


def torch_places(request: Request) -> list[str]:
    sources, ties = request.sources, (request.tie_of(name) for name, _ in request.needs)
    return list(filter(is_torch_index, [*sources.indexes, *sources.find_links, *ties]))


def from_catalogue(request: Request) -> tuple[Request, dict[Pin, list[str]]] | None:
    """The request without that index, and the releases there. None for a part that the catalogue lacks."""
    wanted, platform, pinned = request.wanted, request.platform, _labelled_pins(request)
    folders = list(map(_FOLDER.search, torch_places(request)))
    if not folders or not all(folders):
        return None
    labels = {found[1] for found in folders if found} | {pin.partition("+")[2] for pin in pinned.values()}
    there = [
        build
        for build in builds("torch", platform.processor)
        if build.os == platform.os and build.index in labels and platform.minor in build.pythons
    ]
    releases = dict(_releases(there))
    for name, version in pinned.items():
        if Pin(name, version, "unseen", problem=_PROBLEM) not in releases:
            releases[Pin(name, version, "unseen", problem=_PROBLEM, hides_needs=not wanted.is_locked)] = []
    limits = []
    comes_first = request.wanted.settings.get("index-strategy") == "first-index"
    if there and (comes_first or is_torch_index(request.sources_of("torch").index_url)):
        limits.append(f"torch>={there[0].version},<={there[-1].version}")  # none of PyPI's others

    def others(urls: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(url for url in urls if not is_torch_index(url))

    usual = request.usual
    *extras, default = others((*usual.extra_index_urls, usual.index_url)) or [PYPI]
    usual = replace(
        usual, index_url=default, extra_index_urls=tuple(extras), find_links=others(usual.find_links)
    )
    return replace(request, usual=usual).changed(
        indexes=tuple(
            dict.fromkeys(others(wanted.indexes) + (USUAL_INDEXES,) * is_torch_index(wanted.indexes[-1]))
        ),
        find_links=others(wanted.find_links),
        ties=tuple(tie for tie in wanted.ties if not is_torch_index(tie.url)),
        constraints=(*wanted.constraints, *limits),
        files=tuple(file for file in wanted.files if file.package not in pinned),
    ), releases


def _labelled_pins(request: Request) -> dict[str, str]:
    needs = [*(need for _, need in request.needs), *map(Requirement, request.wanted.constraints)]
    found = ((need, _LABELLED.fullmatch(str(need.specifier))) for need in needs)
    return {canonicalize_name(need.name): pin[1] for need, pin in found if pin}


def _releases(there: list[Build]) -> Iterator[tuple[Pin, list[str]]]:
    for build in there:
        brought = build.pins.items() if build.os == "linux" else ()  # for Windows they are inside the wheel
        pin = Pin("torch", f"{build.version}+{build.index}", "unseen", problem=_PROBLEM)
        yield pin, [f"{name}=={version}" for name, version in brought]
        for name in COMPANIONS:
            for release in known_releases()[name]:
                if build.version.startswith(f"{release.built_with}."):
                    pin = Pin(name, f"{release.version}+{build.index}", "unseen", problem=_PROBLEM)
                    yield pin, [f"torch{release.requires['torch']}", *(["numpy"] * (name == "torchvision"))]
