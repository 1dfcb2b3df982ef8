import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from gpumatrix._base.interpreter import inspect_interpreter
from pytest_gpumatrix._core.records.installed import find_distribution
from pytest_gpumatrix._core.records.reader import read_record
from tests.support import driver
from tests.support.environments import make_environment, site_packages
from tests.support.stack import stack  # noqa: F401


def check(folder, *words):
    """From inside the application's folder, and with bytecode switched on, as its owner would."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-m", "gpumatrix", "check", "--python", ".", *words]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)


def hashes(folder):
    return {
        path: hashlib.sha1(path.read_bytes()).digest() if path.is_file() else None
        for path in folder.rglob("*")
    }


def copy_distribution(name, search_path, into):
    distribution = find_distribution(name, search_path)
    for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
        source = Path(distribution.locate_file(top))
        if source.is_dir():
            shutil.copytree(
                source, into / top, dirs_exist_ok=True, ignore=shutil.ignore_patterns("include", "test")
            )
        else:
            shutil.copy2(source, into / top)
    for needed in map(Requirement, distribution.requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            copy_distribution(needed.name, search_path, into)


def test_a_cpu_torch_beside_a_card_is_the_libraries_fault_and_the_record_says_so(cards, tmp_path):
    cards(driver.P40)
    make_environment(tmp_path / "webui" / "venv", torch="2.8.0+cpu")
    before = hashes(tmp_path)

    child = check(tmp_path / "webui")

    assert child.returncode == 1
    assert "The installed libraries are at fault" in child.stdout
    assert "-m pip install torch==2.8.0+cu126" in child.stdout.partition("Verdict:")[2]
    assert "Install a CUDA build: pip install torch==2.8.0+cu126" in child.stdout
    assert "(install)" not in child.stdout
    record = Path(child.stdout.splitlines()[-1])
    assert "cpu-only-build" in read_record(record).run.note
    assert str(tmp_path) not in record.read_text(encoding="utf-8")
    assert hashes(tmp_path) == before


def test_an_interpreter_without_torch_clears_nothing(cards, tmp_path):
    cards(driver.H100)

    child = check(make_environment(tmp_path), "--json")

    answer = json.loads(child.stdout)
    assert (child.returncode, answer["at_fault"]) == (1, "undecided")
    assert "has no torch" in answer["verdict"]


def test_a_folder_without_python_is_refused(tmp_path):
    child = check(tmp_path)

    assert (child.returncode, child.stdout) == (2, "")
    assert "holds no Python" in child.stderr


@pytest.mark.slow
def test_it_runs_where_torch_has_no_pytest_and_changes_nothing(stack, tmp_path):  # noqa: F811
    app = tmp_path / "app"
    subprocess.run([stack.python, "-m", "venv", "--without-pip", app / ".venv"], check=True)
    copy_distribution("torch", inspect_interpreter(stack.python).search_path, site_packages(app / ".venv"))
    assert find_distribution("pytest", inspect_interpreter(app).search_path) is None
    before = hashes(app)

    answer = json.loads(check(app, "--json", "--records", tmp_path / "records").stdout)

    assert hashes(app) == before
    assert answer["at_fault"] == "undecided"
    assert {"matmul": "works"}.items() <= {
        row["feature"]: row["status"] for row in answer["features"]
    }.items()
    assert [Path(answer["record"])] == list((tmp_path / "records").iterdir())
    shutil.rmtree(app)


def test_arguments_after_the_dashes_choose_the_checks(cards, tmp_path):
    cards(driver.H100)

    answer = json.loads(check(make_environment(tmp_path), "--json", "--", "-k", "fp8").stdout)

    results = read_record(Path(answer["record"])).results
    chosen = [result.check for result in results if result.cause != "deselected"]
    assert chosen
    assert all("fp8" in name for name in chosen)
