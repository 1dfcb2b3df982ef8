"""The published runs' experience as one small file, so that advice needs no records."""

from __future__ import annotations

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

from pytest_gpumatrix._core import Capability

from .experience import CardRuns, Experience, Shown

PUBLISHED_FILE = Path(__file__).parent / "data" / "published.jsonl"


@cache
def published_experience() -> Experience:
    return tuple(map(_from_line, PUBLISHED_FILE.read_text(encoding="utf-8").splitlines()))


def as_lines(experience: Experience) -> str:
    """In the table's order, which decides among equal runs, so that the site and advice cite the same one."""
    entries = ({**asdict(runs), "cc": str(runs.cc)} for runs in experience)
    return "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)


def _from_line(line: str) -> CardRuns:
    entry = json.loads(line)
    features = {
        name: Shown(*fields)._replace(settings=tuple(fields[-1]))
        for name, fields in entry["features"].items()
    }
    return CardRuns(**{**entry, "cc": Capability.parse(entry["cc"]), "features": features})
