"""Where the running gpumatrix came from, for a workflow that must install the same one."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from pytest_gpumatrix._core.processes import ProgramError, run_program

from ..._base.index import local_path, shown

_NAME = "pytest-gpumatrix"


def own_requirement(root: Path) -> str | None:
    """For pip, run in a checkout of `root`. None if only this machine can reach the source.

    It is never the bare name, which anybody could register on a public index.
    """
    origin = _own_origin()
    return requirement_for(origin, root) or requirement_for(upstream_of(origin), root)


def own_archive() -> Path | None:
    """The wheel or sdist on this machine that it was installed from."""
    path = _on_this_machine(_own_origin())
    return path if path and path.name.endswith((".whl", ".tar.gz")) and path.is_file() else None


def upstream_of(origin: dict[str, Any]) -> dict[str, Any]:
    """For a clone on this machine: the same commit in the repository that it was cloned from."""
    folder = _on_this_machine(origin)
    if folder is None or not (folder / ".git").exists():
        return {}

    def git(*words: str) -> str:
        answer = run_program(["git", "-C", folder, *words], seconds=30)
        return "" if answer.returncode else answer.stdout.strip()

    with suppress(ProgramError):
        commit = origin.get("vcs_info", {}).get("commit_id") or git("rev-parse", "HEAD")
        if commit and git("branch", "--remotes", "--contains", commit, "origin/*"):
            url = re.sub(r"^git@([\w.-]+):/?", r"https://\1/", git("remote", "get-url", "origin"))
            return {**origin, "url": url, "vcs_info": {"vcs": "git", "commit_id": commit}}
    return {}


def _on_this_machine(origin: dict[str, Any]) -> Path | None:
    return local_path(origin["url"]) if origin.get("url", "").startswith("file:") else None


def _own_origin() -> dict[str, Any]:
    try:
        return dict(json.loads(metadata.distribution(_NAME).read_text("direct_url.json") or "{}"))
    except (metadata.PackageNotFoundError, ValueError):
        return {}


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
