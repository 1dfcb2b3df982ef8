"""Notes a release's interface and samples of its records for the tests: `python -m tools.promises COMMIT`.

It needs Linux, a C compiler, and this checkout's `matrix` extra.
"""

from __future__ import annotations

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_CANNOT_INSTALL = '[stacks.uninstallable]\npackages = ["six==1.0", "six==2.0"]\n'
_CLOSED_LISTS = ("type", "outcome", "cause", "blame", "state")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="its tag or commit, which also names the folder")
    release = parser.parse_args().release
    archive = subprocess.run(
        ["git", "archive", "--format=zip", release], cwd=_ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        parser.error(f"git cannot export {release}: {archive.stderr.decode(errors='replace').strip()}")
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(source)
        env = os.environ | {
            "PYTHONPATH": os.pathsep.join(str(source / part) for part in ("plugin", "matrix")),
            "GPUMATRIX_CACHE": str(Path(scratch, "cache")),
            "CUDA_VISIBLE_DEVICES": "",
        }
        _keep_samples([*sorted(source.glob("reports/runs/*.jsonl")), _setback_record(Path(scratch), env)])
        command = [sys.executable, "-m", "tests.promises.surface"]
        surface = json.loads(subprocess.check_output(command, cwd=_ROOT, env=env))
    folder = _ROOT / "tests" / "promises" / release
    folder.mkdir(exist_ok=True)
    for part, promises in surface.items():
        (folder / f"{part}.txt").write_bytes("".join(f"{promise}\n" for promise in promises).encode())
    print(folder)


def _setback_record(folder: Path, env: dict[str, str]) -> Path:
    """The published runs all got to their checks, so the release writes one that does not."""
    (folder / "gpumatrix.toml").write_text(_CANNOT_INSTALL, encoding="utf-8")
    command = [sys.executable, "-m", "gpumatrix", "run", "--records", "records"]
    subprocess.run(command, cwd=folder, env=env, capture_output=True, check=False)
    (record,) = folder.glob("records/*.jsonl")
    return record


def _keep_samples(records: list[Path]) -> None:
    """Adds each record that has a field or a kind of result which the samples lack."""
    for record in records:
        folder = _ROOT / "tests/plugin/core/records" / f"format-{_lines(record)[0]['format']}"
        folder.mkdir(exist_ok=True)
        held = {shape for sample in folder.glob("*.jsonl") for shape in _shapes(_lines(sample))}
        if not held.issuperset(_shapes(_lines(record))):
            shutil.copy(record, folder)


def _lines(record: Path) -> list[dict[str, object]]:
    return [json.loads(line) for line in record.read_bytes().splitlines()]


def _shapes(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for entry in value:
            yield from _shapes(entry, path)
    elif isinstance(value, dict):
        is_map = path.endswith((".packages", ".kernels", ".runs", ".timings"))
        for key, entry in value.items():
            yield from _shapes(entry, f"{path}.{'*' if is_map else key}")
    else:
        yield f"{path} {value if path.endswith(_CLOSED_LISTS) else type(value).__name__}"


if __name__ == "__main__":
    main()
