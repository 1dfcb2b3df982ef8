"""Programs that follow a release's manual keep working.

Each folder here holds what `python -m tools.promises` took from one release. Never edit it to pass.
The release's records are opened by tests/plugin/core/records/test_released_formats.py, also on Python 3.9.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.promises.surface import PARTS

HERE = Path(__file__).parent
SLOW = ["check_json", "bisect_json", "diff_json"]


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs the fake driver")
@pytest.mark.parametrize(
    "parts",
    [
        pytest.param([part for part in PARTS if part not in SLOW], id="quick"),
        pytest.param(SLOW, id="slow", marks=pytest.mark.slow),
    ],
)
def test_the_released_interface_still_exists(parts):
    command = [sys.executable, "-m", "tests.promises.surface", *parts]
    today = json.loads(subprocess.check_output(command, cwd=HERE.parents[1]))

    lost = []
    for part in parts:
        files = sorted(HERE.glob(f"*/{part}.txt"))
        assert files, f"no release has promised {part}"
        for file in files:
            promises = set(file.read_text(encoding="utf-8").splitlines())
            lost += [f"{file.parent.name}, {part}: {promise}" for promise in promises - set(today[part])]
    assert not lost, "\n".join(sorted(lost))
