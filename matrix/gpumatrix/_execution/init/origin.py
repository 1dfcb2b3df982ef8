"""Where the running gpumatrix came from, for a workflow that must install the same one."""

from __future__ import annotations

import json
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from ..._base.index import local_path, shown

_NAME = "pytest-gpumatrix"


def own_requirement(root: Path) -> str | None:
    """For pip, run in a checkout of `root`. None if only this machine can reach the source.

    It is never the bare name, which anybody could register on a public index.
    """
    try:
        origin = json.loads(metadata.distribution(_NAME).read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    return requirement_for(origin, root)


def requirement_for(origin: dict[str, Any], root: Path) -> str | None:
    """`origin` is a direct_url.json."""
    url, vcs = origin.get("url", ""), origin.get("vcs_info")
    if url.startswith("file:"):
        path = (local_path(url) or Path(url)).resolve()
        if vcs or not path.is_relative_to(root.resolve()):
            return None
        inside = path.relative_to(root.resolve()).parts
        return "/".join([".", *inside]) + "[matrix]"
    if not re.match("(https?|ssh|git)://", url):
        return None
    # A login or a query may hold a token. Over ssh, `git` is the user that everybody is.
    place = url if url.startswith("ssh://git@") else shown(url)
    if vcs:
        place = f"{vcs['vcs']}+{place}@{vcs['commit_id']}"
    fragment = {
        "subdirectory": origin.get("subdirectory"),
        "sha256": origin.get("archive_info", {}).get("hashes", {}).get("sha256"),
    }
    details = "&".join(f"{key}={value}" for key, value in fragment.items() if value)
    return f"{_NAME}[matrix] @ {place}{'#' if details else ''}{details}"
