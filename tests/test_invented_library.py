"""A library that is added as data alone is seen everywhere."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest_gpumatrix
from tests.support import driver
from tests.support.binaries import install, library
from tests.support.environments import make_environment, site_packages

ENTRY = {
    "name": "warpdrive",
    "module": "warpdrive",
    "essential": ["warpdrive/_core.so"],
    "optional": [{"files": ["_fast.so"], "feature": "fast mode"}],
    "floors": [{"needs": {"cc": ">=7.0"}, "why": "it needs Volta's scheduling", "source": "invented"}],
    "source": "invented",
}
ISSUE = {
    "id": "warpdrive-stall",
    "title": "It stalls on Turing",
    "link": "https://example.org/1",
    "when": {"cc": "7.5", "packages": ["warpdrive<2"]},
    "outcome": "hangs",
    "match": "",
    "fixed_in": "warpdrive 2.0",
    "features": [],
    "checks": [],
    "reports": [],
}
TEST = """
import pytest

@pytest.mark.hardware(kernels="warpdrive")
def test_warp():
    pass
"""
LOG = """Traceback (most recent call last):
  File "/env/lib/python3.11/site-packages/warpdrive/ops.py", line 3, in warp
RuntimeError: CUDA error: no kernel image is available for execution on the device
"""
#: One process does it all, since each start compiles the copy anew.
PROGRAM = """
import contextlib, sys, pytest
from gpumatrix._cli import main

pytest.main(["test_warp.py", "-p", "pytest_gpumatrix._plugin", "--gpumatrix-record", "records"])
main(["report", "records", "--out", "site"])
explain = ["explain", "log", "--gpu", "P40", "--package", "warpdrive==1.0"]
for command in (["doctor", "--python", "env"], explain):
    with open(f"{command[0]}.json", "w") as file, contextlib.redirect_stdout(file):
        main([*command, "--json"])
"""


def add(file, key, entry):
    data = json.loads(file.read_text(encoding="utf-8"))
    file.write_text(json.dumps({**data, key: [*data[key], entry]}), encoding="utf-8")


def test_it_is_seen_in_records_the_table_doctor_and_explain(tmp_path, cards):
    copy = shutil.copytree(Path(pytest_gpumatrix.__file__).parent, tmp_path / "plugin" / "pytest_gpumatrix")
    add(copy / "_core/data/libraries.json", "libraries", ENTRY)
    add(copy / "_core/data/known_issues.json", "issues", ISSUE)
    site = site_packages(make_environment(tmp_path / "env"))
    binaries = {"warpdrive/_core.so": library("sm_70 sm_80"), "warpdrive/_fast.so": library("sm_90")}
    install(site, "warpdrive", "1.0", {"warpdrive/__init__.py": b"", **binaries})
    (tmp_path / "test_warp.py").write_text(TEST, encoding="utf-8")
    (tmp_path / "log").write_text(LOG, encoding="utf-8")
    cards(driver.T4)

    variables = {**os.environ, "PYTHONPATH": os.pathsep.join([str(copy.parent), str(site)])}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=variables, check=True)

    (record,) = (tmp_path / "records").iterdir()
    assert (
        json.loads(record.read_bytes().splitlines()[0])["stack"]["packages"]["warpdrive"]["version"] == "1.0"
    )
    with (tmp_path / "site/support.csv").open(encoding="utf-8", newline="") as file:
        pascal = next(row for row in csv.DictReader(file) if row["cc"] == "6.1")
    assert (pascal["status"], pascal["evidence"]) == ("unsupported", "inspected")
    assert "Volta's scheduling" in pascal["reason"]
    doctor, explain = (json.loads((tmp_path / f"{name}.json").read_bytes()) for name in ("doctor", "explain"))
    found = {finding["kind"]: finding for finding in doctor["findings"]}
    assert doctor["kernels"] == {"warpdrive": {"7.5": "partly"}}
    assert "fast mode is lost" in found["features-lost"]["cause"]
    assert found["warpdrive-stall"]["fix"].endswith("install --upgrade warpdrive")
    assert (explain["findings"][0].get("package"), explain["findings"][0]["confidence"]) == (
        "warpdrive",
        "certain",
    )
