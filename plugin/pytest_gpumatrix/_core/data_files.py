"""What is known about GPUs, toolkits and faults. The knowledge itself lies in data/, with its sources."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any


def load_data(name: str) -> Any:
    return json.loads((Path(__file__).parent / "data" / f"{name}.json").read_text(encoding="utf-8"))
