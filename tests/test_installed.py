"""gpumatrix as users get it: built, installed into an environment of its own, run in an empty folder."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpumatrix._cli.commands import _COMMANDS
from gpumatrix._execution.stacks.uv import Uv
from gpumatrix._execution.stacks.workspace import Workspace
from tests.support import binaries
from tests.support.projects import write_wheel
from tools.check_dist import problems

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, encoding="utf-8")


class Installation:
    """The repository is a copy of the working tree, so that what is not yet committed is tested too."""

    def __init__(self, top):
        self.source, self.venv, self.folder = top / "source", top / "venv", top / "empty"
        self.folder.mkdir()
        for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
            if (ROOT / name).is_file():
                (self.source / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.source / name)
        for words in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=copy"]):
            git(self.source, *words)
        self.programs = self.venv / ("Scripts" if os.name == "nt" else "bin")
        self.uv = Uv.without_project(Workspace(top / "workspace"), str(self.venv))
        self.uv.run(["venv", "--no-project", "--python", sys.executable, self.venv], "no environment")
        self.uv.run(["build", "--python", sys.executable, "--out-dir", top, self.source], "no build")
        (self.sdist,), (self.wheel,) = top.glob("*.tar.gz"), top.glob("*.whl")  # made from that sdist

    def install(self, extra, url):
        self.uv.install([f"pytest-gpumatrix{extra} @ {url}"])

    def run(self, *words, status=0, **variables):
        """`status=None` takes 0 or 1."""
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile pandas again
        run = subprocess.run(
            [self.programs / "gpumatrix", *words],
            cwd=self.folder,
            env=env | {"PYTHONUTF8": "1", **variables},
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert "Traceback" not in run.stderr
        assert run.returncode in ((0, 1) if status is None else (status,)), run.stdout + run.stderr
        return run.stdout if "--json" in words else run.stdout + run.stderr


def package_files(top):
    packages = [*top.glob("gpumatrix"), *top.glob("pytest_gpumatrix")]
    files = (file for package in packages for file in package.rglob("*") if file.is_file())
    return {file.relative_to(top).as_posix() for file in files if "__pycache__" not in file.parts}


# One test, since its steps share an environment that is costly, and xdist would build one for each worker.
def test_every_command_works_when_installed(tmp_path):
    copy = Installation(tmp_path)
    shipped = package_files(ROOT / "plugin") | package_files(ROOT / "matrix")
    check_archives(copy, shipped)

    copy.install("", copy.wheel.as_uri())
    check_without_the_extra(copy)
    copy.install("[matrix]", copy.wheel.as_uri())
    check_commands(copy, tmp_path / "wheels")

    copy.install("[matrix]", f"git+{copy.source.as_uri()}")
    (origin,) = copy.venv.rglob("pytest_gpumatrix-*.dist-info/direct_url.json")
    assert "vcs_info" in json.loads(origin.read_bytes())
    assert package_files(origin.parents[1]) == shipped
    copy.folder = tmp_path / "also empty"
    copy.folder.mkdir()
    check_built_in_suite(copy)


def check_archives(copy, shipped):
    assert {Path(name).suffix for name in shipped} >= {".c", ".cu", ".ini", ".jinja", ".js", ".json", ".toml"}
    assert list(problems(copy.wheel, copy.sdist, copy.source)) == []


def check_without_the_extra(copy):
    for words in (["init"], ["run", "--dry-run"], ["report"]):
        assert "[matrix]" in copy.run(*words, status=2, PATH=str(copy.programs))  # where there is no uv


def check_built_in_suite(copy):
    """Without torch, each check says what it lacks."""
    assert "No GPU was tested" in copy.run("run", "--here")
    site = copy.folder / ".gpumatrix" / "site"
    assert "int8-training" in (site / "support.csv").read_text(encoding="utf-8")
    assert (site / "record.schema.json").is_file()
    assert "<script" in (site / "index.html").read_text(encoding="utf-8")


def check_commands(copy, wheels):
    tried = set()

    def run(command, *words, **options):
        tried.add(command)
        return copy.run(command, *words, **options)

    check_built_in_suite(copy)
    assert json.loads(run("advise", "--gpu", "P40", "--os", "linux", "--json"))["gpu"]["cc"] == "6.1"
    assert "no GPU" in run("doctor")
    assert "torch" in run("check", status=None)
    assert "nvcc" in run("toolkits", status=None)  # its table, or that this machine has none

    (log := wheels.with_name("log")).write_text(
        "nvcc fatal : Unsupported gpu architecture 'compute_61'", "utf-8"
    )
    assert json.loads(run("explain", log, "--json"))["findings"]
    (library := wheels.with_name("a.so")).write_bytes(binaries.library("sm_61"))
    assert "sm_61" in run("scan", library)

    assert "gpumatrix.yml" in run("init", "--github-actions")
    for version in "12":
        write_wheel(wheels, "lib", version)
    config = "tests = ['tests']\n[stacks.lib]\nvary = { lib = ['1', '2'] }"
    (copy.folder / "gpumatrix.toml").write_text(config, encoding="utf-8")
    (copy.folder / "tests" / "test_lib.py").write_text(
        "import lib\ndef test_one(): assert lib.VERSION == '1'", "utf-8"
    )
    run("run", "--wheelhouse", wheels, "--records", "records", status=1)
    assert "lib-2" in run("report", "records", "--out", "site")
    assert "test_one" in run("diff", "records", "--stacks", "lib-1", "lib-2", status=1)
    search = ["lib", "--good", "1", "--bad", "2", "--check", "test_one", "--stack", "lib-1"]
    assert "lib 2" in run("bisect", *search, "--wheelhouse", wheels)
    write_wheel(wheels, "pytest", "9")
    write_wheel(wheels, "packaging", "26")
    sources = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels.as_uri()}
    run("wheelhouse", "packed", "--stack", "lib-1", "--stacks-only", **sources)
    assert list(copy.folder.glob("packed/lib-1-*.whl"))
    assert "clear" in run("audit", "lib==1", "--gpu", "P40", "--os", "linux", **sources)
    assert "needs" in run("try", "--gpu", "P40", "--", sys.executable, status=2)  # a GPU, or Linux
    (config := wheels.with_name("config.json")).write_text('{"model_type": "bert"}', "utf-8")
    assert "simulating a card needs" in run("fit", config, "--gpu", "T4", "--python", copy.venv, status=2)
    assert tried == set(_COMMANDS)
