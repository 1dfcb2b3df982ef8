import shutil
import subprocess

import pytest

from pytest_gpumatrix._core.records import describe_suite

FILES = {
    "pyproject.toml": '[project]\nname = "demo"\n[tool.pytest.ini_options]\npythonpath = ["lib"]\n',
    "tests/gpu/test_a.py": """
import flat
from packaged.part import x
from .test_base import Base
table = ROOT / "data" / "table.bin"
expected = open("expected.txt").read()
CASES, OUT = ROOT / "cases", ROOT / "test_results"
batch = {"data": 1}
log = open("ran.txt", "a")
""",
    "flat.py": "pytest.importorskip('indirect')",
}
SHARED = [
    *("flat.py", "indirect.py", "src/packaged/__init__.py", "src/packaged/weights.bin", "lib/dynamic.py"),
    *("conftest.py", "tests/conftest.py", "tests/data/case.json", "tests/gpu/test_base.py", "pytest.ini"),
    *("data/table.bin", "cases/small/a.txt", "expected.txt", "pyproject.toml", "tests/gpu/test_a.py"),
]
UNRELATED = [
    *("unrelated.py", "README.md", "ran.txt", "data/other.bin", "tests/run.log", "tests/.coverage"),
    "test_results/times.json",
]


@pytest.fixture
def edit(tmp_path):
    def append(name, text="\n# edited"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with (tmp_path / name).open("a") as file:
            file.write(text)
        return describe_suite(tmp_path, [tmp_path / "tests" / "gpu"])

    for name in [*SHARED, *UNRELATED]:
        append(name, FILES.get(name, ""))
    return append


def test_which_files_count(edit):
    for name in [*SHARED, *UNRELATED, "tests/gpu/test_b.py"]:
        before, after = edit(name, ""), edit(name)
        assert (before != after) == (name not in UNRELATED), name
        changed = before.version_of("tests/gpu/test_a.py") != after.version_of("tests/gpu/test_a.py")
        assert changed == (name in SHARED), name


def test_only_pytests_part_of_a_shared_config_file_counts(edit):
    assert edit("pyproject.toml", "") == edit("pyproject.toml", "\n[tool.ruff]\nline-length = 100\n")


@pytest.mark.skipif(not shutil.which("git"), reason="it needs git")
def test_output_that_git_ignores_does_not_count(edit, tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    before = edit(".gitignore", "tests/output/")
    assert edit("tests/output/checkpoint.bin") == before
    assert edit("tests/data/case.json") != before
