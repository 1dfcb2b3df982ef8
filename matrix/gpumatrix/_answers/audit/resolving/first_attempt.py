"""Turns what a project asks for into what uv is told on one platform."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from ...._base.config import Wanted, requirement_name
from ...._base.index import PipSettings, shown
from .attempt import Attempt
from .pins import Pin, Platform, file_in
from .sources import read_folder

_LISTS = {
    "--extra-index-url": "extra_index_urls",
    "--find-links": "find_links",
    "--constraint": "constraints",
    "--trusted-host": "trusted_hosts",
}


def first_attempt(
    wanted: Wanted, platform: Platform, settings: PipSettings, silent: Collection[str]
) -> Attempt:
    """`silent` are the URLs of wheels that were found to be out of reach."""
    wanted, set_aside = _without_checkouts(wanted, platform)
    needs = [need for need in map(Requirement, wanted.lines) if platform.holds(need.marker)]
    for need in needs:
        need.marker = None
        if need.url and (pin := _not_for_uv(canonicalize_name(need.name), need.url, platform, silent)):
            set_aside[pin.name] = pin
    lines = [str(need) for need in needs if canonicalize_name(need.name) not in set_aside]
    named = set(map(requirement_name, lines))
    ties = [tie for tie in wanted.ties if tie.package in named and platform.holds(tie.marker)]
    flags = {"--no-deps": wanted.is_locked, "--prerelease=allow": "--pre" in wanted.options}
    return Attempt(
        lines,
        _with_options(settings, wanted.options),
        ties={tie.package: tie.url for tie in ties},
        constraints=list(wanted.constraints),
        overrides=list(wanted.overrides),
        flags=[flag for flag, is_set in flags.items() if is_set],
        set_aside=set_aside,
        from_source=list(_from_source(wanted.options)),
    )


def out_of_reach(name: str, url: str) -> Pin:
    return Pin(name, _version_in(url), "unseen", shown(url), problem=f"{shown(url)} cannot be reached")


def _from_source(options: tuple[str, ...]) -> Iterator[tuple[str, bool]]:
    for option in options:
        name, _, value = option.partition(" ")
        for word in value.split(",") if name in ("--no-binary", "--only-binary") else ():
            if (name, word) == ("--no-binary", ":none:"):
                yield ":all:", False
            else:
                yield canonicalize_name(word), name == "--no-binary"


def _without_checkouts(wanted: Wanted, platform: Platform) -> tuple[Wanted, dict[str, Pin]]:
    """A folder adds its dependencies, unless a lock has them already."""
    pins, waiting, seen = {}, list(wanted.checkouts), set()
    while waiting:
        checkout = waiting.pop()
        if not platform.holds(checkout.marker) or checkout.location in seen:
            continue
        seen.add(checkout.location)
        name = checkout.name or Path(checkout.location).name.removesuffix(".git")
        name = re.sub(r"[^a-z\d]+", "-", name.lower()).strip("-") or "project"
        extras = re.findall(r"[\w.-]+", checkout.extras)
        more = None if checkout.git else read_folder(Path(checkout.location), extras)
        if more and not wanted.is_locked:
            wanted += more
            waiting += more.checkouts
        pins[name] = Pin(name, "", "checkout", hides_needs=more is None and not wanted.is_locked)
    return wanted, pins


def _not_for_uv(name: str, url: str, platform: Platform, silent: Collection[str]) -> Pin | None:
    if not file_in(url).endswith(".whl"):
        return Pin(name, _version_in(url), "source", url)
    if not platform.best_wheel([url]):
        problem = f"{file_in(url)} is not for Python {platform.minor} on {platform.os}"
        return Pin(name, _version_in(url), "absent", problem=problem)
    return out_of_reach(name, url) if shown(url) in silent else None


def _with_options(sources: PipSettings, options: tuple[str, ...]) -> PipSettings:
    """A requirements file's options come on top of pip's own settings, as they do for pip."""
    for option in options:
        name, _, value = os.path.expandvars(option).partition(" ")
        if name == "--index-url":
            sources = replace(sources, index_url=value, extra_index_urls=())
        elif name == "--no-index":
            sources = replace(sources, no_index=True)
        elif listed := _LISTS.get(name):
            longer: dict[str, Any] = {listed: (*getattr(sources, listed), value)}
            sources = replace(sources, **longer)
    return sources


def _version_in(url: str) -> str:
    file = file_in(url)
    try:
        return str((parse_wheel_filename(file) if file.endswith(".whl") else parse_sdist_filename(file))[1])
    except ValueError:
        return ""
