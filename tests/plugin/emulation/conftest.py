import ast
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from pytest_gpumatrix._emulation import Observed, Watch, parse_profile, under_profile
from tests.support.driver import H100

HERE = Path(__file__).parent


class Outcome(NamedTuple):
    answer: Any
    seen: Observed


@pytest.fixture
def under(cards):
    """`under(profile, code)` runs code beside program.py's helpers on a fake H100; it sets `answer`."""
    cards(H100)

    def run(profile, code, **variables):
        start = (HERE / "program.py").read_text()
        script = f"{start}\nanswer = None\n{textwrap.dedent(code)}\nprint(repr(answer))"
        with Watch.start() as watch:
            environment = under_profile(
                profile and parse_profile(profile), {**os.environ, **variables}, watch
            )
            output = subprocess.check_output(
                [sys.executable, "-S", "-c", script], env=environment, timeout=120
            )
            return Outcome(ast.literal_eval(output.decode()), watch.read())

    return run


@pytest.fixture(scope="session")
def library(tmp_path_factory, fake_driver_folder):
    """`library(name, fatbins)` is library.c under that file name, with those fatbins as its device code."""
    built = {}

    def build(name, fatbins=b""):
        if fatbins not in built:
            folder = tmp_path_factory.mktemp("built")
            (folder / "code").write_bytes(fatbins)
            command = [
                "cc",
                "-shared",
                "-fPIC",
                HERE / "library.c",
                "-o",
                "library",
                f"-L{fake_driver_folder}",
            ]
            subprocess.run([*command, "-l:libcuda.so.1"], cwd=folder, check=True)
            built[fatbins] = folder / "library"
        return str(shutil.copy(built[fatbins], tmp_path_factory.mktemp("library") / name))

    return build
