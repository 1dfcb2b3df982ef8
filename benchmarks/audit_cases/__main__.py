"""How often `gpumatrix audit` is right about installs that do and do not load.

The cases are model-labelled, from the public reports that they name and from the wheels. Each is right if
the install and the package at fault both have one of the `want`ed verdicts. It downloads several GB.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..ratios import Ratio, report


def _is_right(case: dict[str, Any]) -> bool:
    options = [f"--{name}={case[name]}" for name in ("gpu", "os", "python")]
    command = [sys.executable, "-m", "gpumatrix", "audit", *case["pins"], *options, "--json"]
    (cell,) = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["targets"]
    blamed = {each["name"]: each["verdict"] for each in cell["packages"]}.get(
        case["package"], cell["verdict"]
    )
    if is_wrong := not {cell["verdict"], blamed} <= set(case["want"]):
        print(f"{' '.join(case['pins'])}: {blamed}, and should be {' or '.join(case['want'])}", flush=True)
    return not is_wrong


def measure() -> Iterator[Ratio]:
    for file in sorted(Path(__file__).parent.glob("*.jsonl")):
        cases = list(map(json.loads, file.read_text(encoding="utf-8").splitlines()))
        wrong = sum(not _is_right(case) for case in cases)
        yield Ratio(f"wrong verdicts in {file.name}", wrong, len(cases), 0.1, "cases")


if __name__ == "__main__":
    raise SystemExit(report(measure()))
