"""Scans `name==version` where it lies on the user's index."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import BuildTag, parse_wheel_filename
from packaging.version import Version

from ..._base import UserError
from ..._base.index import IndexFile, list_files, open_url, read_pip_settings, shown
from ..._binaries import Target, loads_on, scan_wheel


def scan_release(word: str, system: str, processor: str) -> Target:
    try:
        requirement = Requirement(word)
    except InvalidRequirement:
        raise UserError(f"{word}: is neither a file nor name==version") from None
    settings = read_pip_settings()
    files = list_files(requirement.name, settings)
    if not files:
        places = ", ".join(map(shown, (*settings.indexes, *settings.find_links))) or "none are set"
        raise UserError(f"{word}: pip's indexes and find-links have no such package ({places})")
    chosen = _choose(requirement, files, system, processor)
    try:
        with open_url(chosen.url, settings) as file:
            target = scan_wheel(file, chosen.filename, lambda path: loads_on(system, path), remote=True)
    except OSError as error:
        raise UserError(f"{shown(chosen.url)}: cannot be read: {error.strerror}") from None
    return dataclasses.replace(target, name=word, wheel=chosen.filename)


def _choose(requirement: Requirement, files: Sequence[IndexFile], system: str, processor: str) -> IndexFile:
    """As pip would, but any Python will do where the running one has no wheel."""
    matching = [file for file in files if requirement.specifier.contains(file.version, prereleases=True)]
    if not matching:
        newest = list(dict.fromkeys(str(file.version) for file in files))[-5:]
        raise UserError(f"{requirement}: no such release; the newest are {', '.join(newest)}")
    wheels = [file for file in matching if file.is_wheel_for(system, processor)]
    if not wheels:
        platforms = ", ".join(sorted({tag.platform for file in matching for tag in file.tags}))
        raise UserError(
            f"{requirement}: has no wheel for {system} on {processor}, only {platforms or 'an sdist'}"
        )
    return max(wheels, key=_preference)


def _preference(file: IndexFile) -> tuple[bool, Version, bool, bool, BuildTag]:
    for_this_python = any(
        tag.abi == f"cp{sys.version_info.major}{sys.version_info.minor}" for tag in file.tags
    )
    for_one_platform = all(tag.platform != "any" for tag in file.tags)
    build = parse_wheel_filename(file.filename)[2]
    return not file.yanked, file.version, for_this_python, for_one_platform, build
