"""PyTorch's own index: asked for a build such as `+cu126`, and replaced by the catalogue when silent."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...._base.index import PYPI, read_pip_settings, torch_index
from ...._compat import COMPANIONS, known_releases
from ...._compat.catalogue import Build, builds
from .attempt import Attempt, StandIn
from .pins import Pin, Platform

_LABELLED = re.compile(r"===?([^,]+\+(cpu|cu\d+))")
_FOLDER = re.compile(r"(?<!nightly)/(cpu|cu\d+|torch_stable\.html)/?$")
_PROBLEM = "PyTorch's index cannot be reached"


def is_torch_index(url: str) -> bool:
    return "//download.pytorch.org/" in url or bool(torch_index() and url.startswith(torch_index()))


def labelled_pins(attempt: Attempt) -> dict[str, str]:
    """The packages that are pinned to a build such as `2.7.1+cu126`, with that version."""
    needs = map(Requirement, [*attempt.lines, *attempt.constraints])
    found = ((need, _LABELLED.fullmatch(str(need.specifier))) for need in needs)
    return {canonicalize_name(need.name): pin[1] for need, pin in found if pin}


def tie_labels(attempt: Attempt) -> bool:
    """Such a pin names its index by itself. Tells whether that added any."""
    if attempt.sources.no_index or not torch_index():
        return False
    untied = {name: pin for name, pin in labelled_pins(attempt).items() if name not in attempt.ties}
    attempt.ties |= {name: f"{torch_index()}/{pin.partition('+')[2]}" for name, pin in untied.items()}
    return bool(untied)


def replace_torch_index(attempt: Attempt, platform: Platform) -> bool:
    """False if the attempt does not use that index, or uses a part of it that the catalogue lacks."""
    sources, pinned = attempt.sources, labelled_pins(attempt)
    places = filter(is_torch_index, [*sources.indexes, *sources.find_links, *attempt.ties.values()])
    folders = list(map(_FOLDER.search, places))
    if not folders or not all(folders):
        return False
    labels = {found[1] for found in folders if found} | {pin.partition("+")[2] for pin in pinned.values()}
    there = [
        build
        for build in builds("torch", platform.processor)
        if build.os == platform.os and build.index in labels and platform.minor in build.pythons
    ]
    attempt.stand_ins |= {(each.pin.name, each.pin.version): each for each in _stand_ins(there)}
    for name, version in pinned.items():
        if (name, version) not in attempt.stand_ins:
            attempt.set_aside[name] = Pin(name, version, "unseen", problem=_PROBLEM)
    if there and (is_torch_index(sources.index_url) or is_torch_index(attempt.ties.get("torch", ""))):
        attempt.constraints.append(
            f"torch>={there[0].version},<={there[-1].version}"
        )  # none of PyPI's others
    indexes = (sources.index_url, read_pip_settings().index_url, PYPI)
    attempt.sources = replace(
        sources,
        index_url=next(url for url in indexes if not is_torch_index(url)),
        extra_index_urls=tuple(url for url in sources.extra_index_urls if not is_torch_index(url)),
        find_links=tuple(url for url in sources.find_links if not is_torch_index(url)),
    )
    attempt.ties = {name: url for name, url in attempt.ties.items() if not is_torch_index(url)}
    return True


def _stand_ins(there: list[Build]) -> Iterator[StandIn]:
    for build in there:
        brought = build.pins.items() if build.os == "linux" else ()  # for Windows they are inside the wheel
        pin = Pin("torch", f"{build.version}+{build.index}", "unseen", problem=_PROBLEM)
        yield StandIn(pin, [f"{name}=={version}" for name, version in brought])
        for name in COMPANIONS:
            for release in known_releases()[name]:
                if build.version.startswith(f"{release.built_with}."):
                    pin = Pin(name, f"{release.version}+{build.index}", "unseen", problem=_PROBLEM)
                    needs = [f"torch{release.requires['torch']}", *(["numpy"] * (name == "torchvision"))]
                    yield StandIn(pin, needs)
