"""A project's tests, unedited, through `gpumatrix run`."""

import csv
import os
import zipfile

from gpumatrix._execution.stacks.pythons import current_interpreter
from tests.support.driver import H100
from tests.support.projects import write_wheel

TESTS = """
import ctypes, pytest
driver = ctypes.CDLL("libcuda.so.1")
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_op(device):
    if device == "cuda": driver.cuInit(0); driver.cuLaunchKernel(None)
def test_int8(): driver.cuLaunchKernel(None)
"""


def test_they_fill_native_and_emulated_columns(project, cards, monkeypatch):
    cards(H100)
    monkeypatch.setenv("GPUMATRIX_NO_MANAGED_MEMORY", "1")  # the fake driver aborts if it gets any
    managed = "ctypes.CDLL('libcuda.so.1').cuMemAllocManaged(ctypes.byref(ctypes.c_size_t()), 64, 1)"
    project.write("tests/conftest.py", f"import ctypes\n{managed}")
    project.write("tests/test_ops.py", TESTS)
    project.write("tests/test_extra.py", "import not_installed")
    project.configure(
        """
        tests = ["tests"]
        group_by = "file"
        [[rules]]
        match = "int8"
        hardware = { cc = ">=7.5" }
        feature = "int8"
        """
    )
    assert project.command("run", "--here", "--emulate", "none", "--emulate", "P40") == 1
    assert "set-up error: the tests import not_installed, which is not installed" in project.output
    with (project.root / ".gpumatrix/site/support.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["status"] != "untested"]
    below_floor = [row for row in rows if row["evidence"] == "inspected"]
    assert max(row["cc"] for row in below_floor) == "7.0"
    rows = [row for row in rows if row not in below_floor]
    assert {(row["check"].partition("::")[2], row["cc"], row["status"], row["evidence"]) for row in rows} == {
        ("test_op[cpu]", "", "works", "measured"),
        ("test_op[cuda]", "9.0", "works", "emulated"),  # conftest.py's managed memory was pinned host memory
        ("test_op[cuda]", "6.1", "works", "emulated"),
        ("test_int8", "9.0", "works", "emulated"),
        ("test_int8", "6.1", "unsupported", "emulated"),
    }
    assert {row["feature"] for row in rows} == {"int8", "tests/test_ops.py"}


def test_a_replaced_package_brings_no_plugin_of_its_old_version(project, tmp_path, monkeypatch):
    plugin = {"hub-2.dist-info/entry_points.txt": "[pytest11]\nhub = hub.plugin", "hub/plugin.py": ""}
    with zipfile.ZipFile(write_wheel(tmp_path, "hub", "2", files=plugin)) as wheel:
        wheel.extractall(tmp_path / "parent")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "parent"), prepend=os.pathsep)
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    project.wheel("hub", "1")
    project.write("tests/test_it.py", "import hub\ndef test_it(): assert hub.VERSION == '1'")
    project.configure('tests = ["tests"]\n[stacks.old]\ninherit = true\npackages = ["hub==1"]')
    current_interpreter.cache_clear()
    try:
        assert project.command("run") == 0, project.output
    finally:
        current_interpreter.cache_clear()
