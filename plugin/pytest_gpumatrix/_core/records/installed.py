"""The builds that an environment holds, read from its files: nothing of theirs is imported."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from ..facts import distributions_of, libraries
from .fingerprint import source_hash
from .model import Package

#: Under test in every stack that holds them. What another library pins is told by that library's version.
LIBRARIES = distributions_of(library for library in libraries().values() if not library.part_of)


def installed_packages(
    search_path: Sequence[str], extra: Iterable[str] = (), sources: Mapping[str, str] | None = None
) -> dict[str, Package]:
    """`search_path` is that environment's `sys.path`. `sources` overrides what the files tell."""
    packages = {}
    for name in dict.fromkeys([*LIBRARIES, *map(canonicalize_name, extra)]):
        if found := find_distribution(name, search_path):
            source = (sources or {}).get(name) or _source(found)
            version, cuda = _torch_build(found) if name == "torch" else (found.version, None)
            packages[str(name)] = Package(version, cuda, source)
    return packages


def find_distribution(name: str, search_path: Sequence[str]) -> metadata.Distribution | None:
    # An interrupted uninstall leaves a dist-info folder without its metadata.
    candidates = metadata.distributions(name=name, path=list(search_path))
    return next((d for d in candidates if d.read_text("METADATA") or d.read_text("PKG-INFO")), None)


def _torch_build(torch: metadata.Distribution) -> tuple[str, str | None]:
    try:
        text = Path(str(torch.locate_file("torch/version.py"))).read_text(encoding="utf-8")
    except OSError:
        tag = re.search(r"\+(?:cpu|cu(\d+)(\d))", torch.version)
        return torch.version, (f"{tag[1]}.{tag[2]}" if tag[1] else "cpu") if tag else None
    return torch.version, cuda_in_torch_version(text)


def cuda_in_torch_version(source: str) -> str:
    """The CUDA release that the text of torch/version.py names, or `cpu`."""
    found = re.search(r"""^cuda\b[^=\n]*= *['"](\d+\.\d+)""", source, re.MULTILINE)
    return found[1] if found else "cpu"


def _source(distribution: metadata.Distribution) -> str | None:
    try:
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    except ValueError:
        return None
    if commit := origin.get("vcs_info", {}).get("commit_id"):
        return f"git:{commit}"
    if "dir_info" not in origin:
        return None
    if origin["dir_info"].get("editable"):
        from urllib.request import url2pathname  # slow to import, and seldom needed

        return f"path:{source_hash([Path(url2pathname(urlsplit(origin['url']).path))])}"
    # The RECORD holds a hash of each file. Scripts and installer's notes name the environment's place.
    listed = (distribution.read_text("RECORD") or "").splitlines()
    files = sorted(line for line in listed if "sha256=" in line and not re.match(r"\.\./|[^/]*-info/", line))
    return f"path:{hashlib.sha256(' '.join(files).encode()).hexdigest()[:12]}"
