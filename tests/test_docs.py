"""The manual: its commands run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.driver import H100
from tests.support.projects import SMALL_SITE, project  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
USERS_SETTINGS = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "UV_"))}

#: These get the user's package index. All others get a folder of tiny wheels with the real ones' names.
NEEDS_AN_INDEX = re.compile(r"gpumatrix (scan|toolkits|wheelhouse) ")
#: .ci/run calls start.py, the tools have tests of their own, and the tests of Slurm submit jobs.
RUN_ELSEWHERE = re.compile(
    r"python start\.py|python -m tools\.|pip install|bash \.ci/run|gpumatrix run .*--slurm"
)

CONFIG = """
tests = ["tests"]
[stacks.newest]
packages = ["six"]
[stacks.base]
packages = ["six"]
when = "named"
[stacks.fix]
packages = ["six"]
when = "named"
[stacks.llama-cpp]
packages = ["six"]
when = "named"
"""
TRAINING = "import ctypes; d = ctypes.CDLL('libcuda.so.1'); d.cuInit(0); d.cuLaunchKernel(*[None] * 11)"
TESTS = """
import pytest
@pytest.mark.quick
def test_matmul(gpu): gpu.confirm_use()
@pytest.mark.parametrize("device", ["cpu"])
def test_8bit_optimizer(device):
    assert pytest.importorskip("bitsandbytes").VERSION >= "0.50"
"""


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if not RUN_ELSEWHERE.match(line)]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_turn(page, project, cards):  # noqa: F811
    cards(H100)
    project.wheel("six", "1.0")
    for version in ("0.48.2", "0.49.2", "0.50.2"):
        project.wheel("bitsandbytes", version)
    project.configure(SMALL_SITE + CONFIG)
    project.write("tests/test_it.py", TESTS)
    project.write("pytest.ini", "[pytest]\naddopts = -p gpumatrix\nmarkers = quick")
    project.write("train.py", TRAINING)
    shutil.copytree(ROOT / "reports" / "runs", project.root / "reports" / "runs")
    shutil.copy(ROOT / "README.md", project.root)

    for command in commands(page):
        settings = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        if NEEDS_AN_INDEX.match(command):
            settings = {k: v for k, v in settings.items() if not k.startswith("PIP_")} | USERS_SETTINGS
        done = subprocess.run(command, shell=True, env=settings, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], (
                link
            )


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []
