"""A project with two toy stacks, for runs on a cluster."""

import csv

from tests.support.driver import H100, P40

HARDWARE = {"old": P40, "new": H100}
NODES = """
[slurm]
gres = "gpu:1"
time = "10:00"
[slurm.nodes.old]
partition = "old"
[slurm.nodes.new]
partition = "new"
constraint = "fast"
"""
_STACKS = """
tests = ["tests"]
[stacks.one]
packages = ["toy==1"]
[stacks.two]
packages = ["toy==2"]
"""
_TESTS = """
import os, pathlib, time, pytest, toy

def step(name, gpu):
    job = f"{toy.VERSION}-{gpu.arch}"
    with open("ran.log", "a") as log:
        print(job, name, file=log)
    while name == "held" and os.path.exists(f"hold-{job}"):
        pathlib.Path(f"holding-{job}").touch()
        time.sleep(0.05)

@pytest.fixture(autouse=True)
def on_the_card(gpu):
    gpu.confirm_use()

def test_first(gpu):
    step("first", gpu)

def test_held(gpu):
    step("held", gpu)

@pytest.mark.hardware(cc=">=8.0")
def test_new_cards(gpu):
    pass

@pytest.mark.known_issue("toy 2 breaks old cards", cc="<7.0", packages=["toy==2"], match="broken")
def test_last(gpu):
    assert (toy.VERSION, gpu.arch) != ("2", "pascal"), "broken"
"""


def set_up(project, nodes=NODES):
    project.wheel("toy", "1")
    project.wheel("toy", "2")
    project.write("tests/test_toy.py", _TESTS)
    project.configure(_STACKS + nodes)


def rows(project, site=".gpumatrix/site"):
    """All of support.csv but the dates."""
    with (project.root / site / "support.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row | {"date": ""} for row in csv.DictReader(file)]


def cells(project, stack, cc):
    """The status and reason of each test on that target."""
    ours = [row for row in rows(project) if (row["stack"], row["cc"], row["os"]) == (stack, cc, "linux")]
    return {row["check"].rpartition("::test_")[2]: (row["status"], row["reason"]) for row in ours}


def ran(project):
    """The steps that ran since the last look."""
    log = project.root / "ran.log"
    steps = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return steps
