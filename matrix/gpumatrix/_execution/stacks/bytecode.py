"""Gives a new environment the bytecode of its siblings, which saves most of a first import."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path


def share_bytecode(environment: Path, site_packages: Path) -> None:
    """Python checks such a file against its source, and replaces a stale one rather than write into it."""
    inside = site_packages.resolve().relative_to(environment.resolve())
    siblings = [folder / inside for folder in environment.parent.iterdir() if folder != environment]
    for info in site_packages.glob("*.dist-info"):
        with suppress(OSError):  # it is only a saving
            donors = [sibling for sibling in siblings if (sibling / info.name).is_dir()]
            if donors:
                _link_caches(info, max(donors, key=lambda donor: (donor / info.name).stat().st_mtime))


def _link_caches(info: Path, donor: Path) -> None:
    listed = (info / "RECORD").read_text(encoding="utf-8").splitlines()
    for folder in {os.path.dirname(line.partition(".py,")[0]) for line in listed if ".py," in line}:
        theirs, ours = donor / folder / "__pycache__", info.parent / folder / "__pycache__"
        if not folder.startswith("..") and theirs.is_dir() and not ours.exists():
            ours.mkdir()
            for name in os.listdir(theirs):
                os.link(theirs / name, ours / name)
