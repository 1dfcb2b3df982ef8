"""Rewrites the wheel's copy of what the published runs showed: `python -m tools.publish_experience`."""

from __future__ import annotations

from pathlib import Path

from gpumatrix._table import PUBLISHED_FILE, as_lines, experience_of, load_table

RECORDS = Path(__file__).parent.parent / "reports" / "runs"


def published_lines() -> str:
    return as_lines(experience_of(load_table([RECORDS])))


if __name__ == "__main__":
    PUBLISHED_FILE.write_text(published_lines(), encoding="utf-8", newline="\n")
