"""How the values get into a program that knows nothing of them. A few lines play torch here."""

import os
import shutil
import subprocess
import sys

import pytest

from pytest_gpumatrix._emulation import Watch, parse_profile
from pytest_gpumatrix._simulation import simulating

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="simulation needs Linux and a C compiler"
)

CUDA = "waiting = []; _lazy_call = waiting.append"
ASKS_TORCH = "import torch; print(len(torch.cuda.waiting), type(torch.cuda.__spec__.loader).__name__)"


@pytest.fixture
def python(tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch" / "__init__.py").write_text("from . import cuda", encoding="utf-8")
    (tmp_path / "torch" / "cuda.py").write_text(CUDA, encoding="utf-8")

    def run(code, watch=None, **changes):
        environment = simulating(parse_profile("T4"), {**os.environ, "PYTHONPATH": str(tmp_path)}, watch)
        ended = subprocess.run(
            [sys.executable, "-c", code],
            env={**environment, **changes},
            capture_output=True,
            text=True,
            check=True,
        )
        return (ended.stdout + ended.stderr).strip()

    return run


def test_nothing_is_loaded_before_torch_and_the_path_is_the_users(python):
    ours = "[name for name in (*sys.modules, *sys.path) if name.endswith(('gpumatrix_values', '/startup'))]"
    assert python(f"import sys; print({ours})") == "[]"


def test_torch_is_served_once_it_starts_cuda_and_keeps_its_own_loader(python):
    assert python(ASKS_TORCH) == "1 SourceFileLoader"


def test_torch_is_served_when_another_finder_is_put_first_and_finds_it(python):
    finder = """
import sys
from importlib.machinery import PathFinder
class First:
    find_spec = staticmethod(lambda name, *_: PathFinder.find_spec(name) if name == "torch" else None)
sys.meta_path.insert(0, First)
"""
    assert python(finder + ASKS_TORCH).startswith("1")


def test_nothing_of_gpumatrix_or_pytest_is_imported(python):
    code = "import sys, torch; print({'pytest', 'packaging', 'pytest_gpumatrix'} & set(sys.modules))"
    assert python(code) == "set()"


def test_a_grandchild_is_served(python):
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {ASKS_TORCH!r}])"
    assert python(f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])").startswith(
        "1"
    )


def test_torch_is_left_alone_where_the_simulated_card_is_not_loaded(python):
    assert python(ASKS_TORCH, LD_PRELOAD="") == "0 SourceFileLoader"


def test_the_users_sitecustomize_runs_too_and_is_the_one_that_they_import(python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"{ASKS_TORCH}\nname = 'theirs'", encoding="utf-8")
    assert python("import sitecustomize; print(sitecustomize.name)") == "1 SourceFileLoader\ntheirs"


def test_an_error_in_the_users_sitecustomize_is_reported_as_python_would(python, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import not_installed", encoding="utf-8")
    output = python(ASKS_TORCH)
    assert output.startswith("1")
    assert "No module named 'not_installed'" in output


def test_a_torch_that_cannot_be_served_is_a_doubt_and_no_error_of_the_programs(python, tmp_path):
    (tmp_path / "torch" / "cuda.py").write_text("", encoding="utf-8")
    with Watch.start() as watch:
        assert python("import torch; print('imported')", watch) == "imported"
        assert "cannot serve this release of torch" in watch.read().doubts[0]


def test_an_old_triton_is_no_doubt(python, tmp_path):
    (tmp_path / "triton" / "runtime").mkdir(parents=True)
    (tmp_path / "triton" / "runtime" / "jit.py").write_text("class JITFunction: pass", encoding="utf-8")
    with Watch.start() as watch:
        assert python("import triton.runtime.jit", watch) == ""
        assert watch.read().doubts == ()
