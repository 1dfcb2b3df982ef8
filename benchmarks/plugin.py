"""What the plugin costs a suite that does not use it, and what it saves one that gates a test on a GPU."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .ratios import Ratio, best_times, cpu_of_children, report
from .stack import WITH_PLUGIN, stack_python

_FILES, _TESTS_A_FILE = 100, 100
_GATED = "import pytest\n@pytest.mark.hardware\ndef test_it(): pass\n"
_SKIPIF = (
    "import pytest, torch\n"
    "@pytest.mark.skipif(not torch.cuda.is_available(), reason='no GPU')\ndef test_it(): pass\n"
)


def measure() -> Iterator[Ratio]:
    python = stack_python()
    with tempfile.TemporaryDirectory() as scratch:

        def pytest(path: str, *, plugin: bool) -> None:
            settings = WITH_PLUGIN if plugin else {**WITH_PLUGIN, "PYTEST_PLUGINS": ""}
            command = [python, "-m", "pytest", "-q", path]
            subprocess.run(command, cwd=scratch, env=settings, stdout=subprocess.DEVNULL, check=True)

        Path(scratch, "many").mkdir()
        tests = "".join(f"def test_{number}(): pass\n" for number in range(_TESTS_A_FILE))
        files = {f"many/test_{number}.py": tests for number in range(_FILES)}
        for name, source in {**files, "test_gated.py": _GATED, "test_skipif.py": _SKIPIF}.items():
            Path(scratch, name).write_text(source, encoding="utf-8")

        ours, plain = best_times(
            *(partial(pytest, "many", plugin=on) for on in (True, False)), rounds=7, clock=cpu_of_children
        )
        yield Ratio("10,000 unmarked tests, against no plugin", ours, plain, limit=1.05)
        ours, plain = best_times(
            partial(pytest, "test_gated.py", plugin=True),
            partial(pytest, "test_skipif.py", plugin=False),
            rounds=5,
            clock=cpu_of_children,
        )
        yield Ratio("one gated test, against skipif with torch", ours, plain, limit=1 / 5)


if __name__ == "__main__":
    raise SystemExit(report(measure()))
