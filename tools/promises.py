"""Notes a release's documented names, and samples of its records: `python -m tools.promises COMMIT`.

It needs Linux, a C compiler, and this checkout's `matrix` extra.
"""

from __future__ import annotations

import argparse
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

_ROOT = Path(__file__).parents[1]
_CANNOT_INSTALL = '[stacks.uninstallable]\npackages = ["six==1.0", "six==2.0"]\n'
_ONE_OF_EACH = """
import os, pytest
from pytest_gpumatrix import note, timing, unsupported
pytestmark = pytest.mark.feature("sample")
def test_passes(): note("a note"); timing("step", [1, 2, 3])
def test_fails(): raise ValueError("wrong") from KeyError("its cause")
def test_crashes(): os.abort()
def test_skips(): pytest.skip("by choice")
def test_refuses(): unsupported("by design")
def test_needs_a_card(gpu): pass
"""
#: What users read. The schemas count, since the manual links to them.
_MANUAL = ("README.md", "docs/guides/*.md", "docs/reference/*.md")
_SCHEMAS = "matrix/gpumatrix/_report/schemas/*.json"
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
        written = [_setback_record(Path(scratch), env), _cpu_record(Path(scratch, "sample"), env)]
        _keep_samples([*sorted(source.glob("reports/runs/*.jsonl")), *written])
        documented = _documented_words(source)
        command = [sys.executable, "-m", "tests.promises.surface"]
        surface = json.loads(subprocess.check_output(command, cwd=_ROOT, env=env))
    folder = _ROOT / "tests" / "promises" / release
    folder.mkdir(exist_ok=True)
    for part, promises in surface.items():
        kept = [promise for promise in promises if documented.issuperset(_names(part, promise))]
        (folder / f"{part}.txt").write_bytes("".join(f"{promise}\n" for promise in kept).encode())
    print(folder)


def _documented_words(source: Path) -> set[str]:
    """The words that the release's manual sets as code, and those of its schemas."""
    pages = (page.read_text(encoding="utf-8") for pattern in _MANUAL for page in source.glob(pattern))
    code = [span for page in pages for span in re.findall(r"(?s)```.*?```|`[^`\n]+`", page)]
    code += [schema.read_text(encoding="utf-8") for schema in source.glob(_SCHEMAS)]
    return {word for text in code for word in _words(text)}


def _names(part: str, promise: str) -> list[str]:
    """The words that must all be documented for this to be a promise."""
    if part == "check_ids":  # the manual names a check by its function
        return re.findall(r"::(test\w+)", promise)
    return [word for word in _words(promise) if word not in ("VALUE", "NAME", "self")]


def _words(text: str) -> list[str]:
    return re.findall(r"-*\w[\w-]*", text)


def _cpu_record(folder: Path, env: dict[str, str]) -> Path:
    """The published runs may be older than the release, and lack the fields that it added."""
    (folder / "tests").mkdir(parents=True)
    (folder / "tests/test_sample.py").write_text(_ONE_OF_EACH, encoding="utf-8")
    (folder / "tests/test_other.py").write_text("import a_missing_module", encoding="utf-8")
    (folder / "gpumatrix.toml").write_text('tests = ["tests"]', encoding="utf-8")
    return _record_of_run(folder, env, "--here", "--box=sample")


def _setback_record(folder: Path, env: dict[str, str]) -> Path:
    """The published runs all got to their checks, so the release writes one that does not."""
    (folder / "gpumatrix.toml").write_text(_CANNOT_INSTALL, encoding="utf-8")
    return _record_of_run(folder, env)


def _record_of_run(folder: Path, env: dict[str, str], *options: str) -> Path:
    command = [sys.executable, "-m", "gpumatrix", "run", "--records", "records", *options]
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
        is_map = path.endswith((".packages", ".kernels", ".runs", ".timings", ".files", ".uncollected"))
        for key, entry in value.items():
            yield from _shapes(entry, f"{path}.{'*' if is_map else key}")
    else:
        yield f"{path} {value if path.endswith(_CLOSED_LISTS) else type(value).__name__}"


if __name__ == "__main__":
    main()
