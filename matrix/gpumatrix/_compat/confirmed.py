"""Whether a build that is known from its settings was really published."""

from __future__ import annotations

import json
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core.facts import major_minor

from .catalogue import Build

_CONFIRMED = json.loads((Path(__file__).parent / "data" / "confirmed.json").read_text(encoding="utf-8"))


def is_confirmed(build: Build) -> bool:
    """Its wheel was seen, or a source other than the build settings names it."""
    last = _CONFIRMED["until"].get(build.index, "0")
    return build.scanned or major_minor(Version(build.version)) <= Version(last)
