import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.projects import project  # noqa: F401

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]

_PROGRAMS = {
    "sbatch": """
        [ -e refusal ] && { cat refusal >&2; exit 1; }
        id=$(($(ls | grep -c state) + 1))
        sed -n 's/^#SBATCH //p' "$1" | xargs printf '%s\\n' > $id.arguments
        env > $id.env; echo PENDING > $id.state
        cp "$1" $id.script
        echo Submitted batch job $id""",
    "squeue": """
        [ -e outage ] && { echo Unable to contact slurm controller >&2; exit 1; }
        for file in $(grep -sl . *.state); do
            echo "$(sed -n 's/^--job-name=//p' ${file%state}arguments)|$(cat $file)|Resources"
        done""",
    "scancel": "shift; for id; do echo CANCELLED > $id.state; done",
    "srun": "exit 1",
}


class FakeSlurm:
    """Its jobs stay queued until a test runs or ends them. It has no sacct."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, text in _PROGRAMS.items():
            (folder / name).write_text(f"#!/bin/sh\ncd '{folder}'\n{text}\n")
            (folder / name).chmod(0o755)

    @property
    def count(self):
        return len(list(self.folder.glob("*.state")))

    def read(self, job, part):
        return (self.folder / f"{job}.{part}").read_text().splitlines()

    def option(self, job, name):
        return dict(word.partition("=")[::2] for word in self.read(job, "arguments"))[f"--{name}"]

    def end(self, job, state, log=None):
        """An empty state is a job that Slurm has forgotten."""
        (self.folder / f"{job}.state").write_text(state)
        if log:
            Path(self.option(job, "output")).write_text(log)

    def run(self, job, **variables):
        env = os.environ | {"SLURM_JOB_ID": str(job), "CUDA_VISIBLE_DEVICES": "0"} | variables
        with open(self.option(job, "output"), "w") as log:
            command = ["bash", self.folder / f"{job}.script"]
            status = subprocess.call(command, env=env, cwd=self.option(job, "chdir"), stdout=log, stderr=log)
        self.end(job, "FAILED" if status else "COMPLETED")


@pytest.fixture
def fake(tmp_path, monkeypatch):
    slurm = FakeSlurm(tmp_path / "slurm")
    monkeypatch.setenv("PATH", f"{slurm.folder}{os.pathsep}{os.environ['PATH']}")
    return slurm
