"""Whether a package's version lies in a range."""

from __future__ import annotations

from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version


@cache
def parse_version(version: str) -> Version | None:
    """The release, without a label. A nightly or a checkout counts as the release that it leads to.

    None for what is no version.
    """
    try:
        parsed = Version(version)
    except InvalidVersion:
        return None
    return Version(parsed.base_version if parsed.is_prerelease else parsed.public)


@cache
def in_range(version: str, specifier: str) -> bool:
    """A build that calls itself `2.8.0a0+git1` holds the code of 2.8, so it is in `>=2.8`.

    A range that names a pre-release or a label is taken at its word. What is no version is in no range
    but the empty one.
    """
    release, bounds = parse_version(version), SpecifierSet(specifier)
    if release is None:
        return not bounds
    return all(
        bound.contains(version if _is_exact(bound.version) else release, prereleases=True) for bound in bounds
    )


def _is_exact(bound: str) -> bool:
    try:
        parsed = Version(bound)
    except InvalidVersion:
        return False  # a wildcard
    return parsed.is_prerelease or parsed.local is not None
