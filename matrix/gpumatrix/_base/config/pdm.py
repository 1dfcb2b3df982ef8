"""Reads `[tool.pdm]` in a pyproject.toml."""

from __future__ import annotations

import os

from packaging.utils import canonicalize_name

from ..index import is_pypi
from .logins import with_login
from .model import USUAL_INDEXES, Tie, Unaccounted, Wanted
from .packages import place_url
from .toml import Table


def pdm_sources(pdm: Table) -> Wanted:
    indexes, links, ties, unaccounted = [], [], [], []
    sources, resolution = pdm.get("source", list, []), pdm.table("resolution")
    for source in sources:
        login = (os.path.expandvars(source.get(key, "")) for key in ("username", "password"))
        url = with_login(place_url(os.path.expandvars(source["url"]), pdm.file.parent), *login)
        patterns, excluded = source.get("include_packages", []), source.get("exclude_packages", [])
        ties += [Tie(canonicalize_name(pattern), url) for pattern in patterns]
        if source.get("type") == "find_links":
            links.append(url)
        elif "*" not in excluded:
            indexes.append(USUAL_INDEXES if is_pypi(url) else url)
            unaccounted += ["exclude_packages"] if excluded else []
    if not any(source.get("name") == "pypi" for source in sources):
        indexes.insert(0, USUAL_INDEXES)
    settings = (
        {"index-strategy": "unsafe-first-match"} if resolution.values.get("respect-source-order") else {}
    )
    settings |= {"prerelease": "allow"} if resolution.values.get("allow-prereleases") else {}
    unaccounted += resolution.values.keys() - {"respect-source-order", "allow-prereleases", "overrides"}
    return Wanted(
        overrides=tuple(
            f"{name}{'==' if value[0].isdigit() else ' @ ' if '://' in value else ''}{value}"
            for name, value in resolution.table("overrides").values.items()
        ),
        indexes=tuple(dict.fromkeys(indexes)),
        find_links=tuple(links),
        flat_indexes=tuple(links),
        ties=tuple(dict.fromkeys(ties)),
        settings=settings,
        unaccounted=tuple(Unaccounted(key, f"PDM's setting {key} was not applied") for key in unaccounted),
    )
