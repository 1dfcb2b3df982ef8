"""`clear` needs proof of every file."""

import ast
import dataclasses
from pathlib import Path

import pytest

from gpumatrix._answers import audit as audit_package
from gpumatrix._answers.audit.verdicts import Content, PackageVerdict, Target, judge, left_over
from gpumatrix._base.config import Unaccounted
from gpumatrix._base.resolving import Pin
from pytest_gpumatrix._core.facts import resolve_gpu
from tests.support.binaries import fatbin, library

SETUP = {"setup.py": "from setuptools import setup\nsetup(install_requires=['lib'])"}


def test_one_function_grants_clear():
    """Elsewhere the word may only be compared with, and no field can hold it."""
    granting = set()
    for file in Path(audit_package.__file__).parent.rglob("*.py"):
        for statement in ast.parse(file.read_text(encoding="utf-8")).body:
            comparisons = [node for node in ast.walk(statement) if isinstance(node, ast.Compare)]
            words = set(ast.walk(statement)).difference(*map(ast.walk, comparisons))
            if any(isinstance(node, ast.Constant) and node.value == "clear" for node in words):
                granting.add(getattr(statement, "name", None) or ast.unparse(statement).split()[0])
    assert granting == {"verdict_of", "Verdict", "WORST_FIRST:"}
    assert "verdict" not in {field.name for field in dataclasses.fields(PackageVerdict)}


def test_what_nobody_accounted_for_is_unknown():
    assert PackageVerdict("new", "1", None, "no obstacle was looked for").verdict == "unknown"
    contents = {"new": Content(Pin("new", "1", "wheel"))}
    assert judge(contents, Target(resolve_gpu("T4"), "linux"))["new"].verdict == "unknown"
    unused = [Unaccounted("uv.lock", "it is stale"), Unaccounted("Left_Out", "it has no wheel")]
    assert [each.verdict for each in left_over(unused, {"left-out"})] == ["unknown", "clear"]


def test_a_binary_is_known_by_its_first_bytes(audit, project):
    project.wheel("server", "1", files={"server/bin/serve": library("sm_80"), "server/MZ.txt": "MZ is text"})
    project.wheel("packed", "1", files={"packed/data.bin": fatbin("sm_80")})
    packages = audit.packages("server==1", "packed==1")
    assert (packages["server"]["verdict"], packages["packed"]["verdict"]) == ("blocked", "unknown")


def test_a_release_is_known_by_its_hash_and_not_its_name(audit, project):
    files = {"torch/lib/libtorch_cuda.so": library("sm_80"), "torch/version.py": "cuda = '12.6'"}
    project.wheel("torch", "2.7.1", files=files, tag="cp312-cp312-manylinux_2_28_x86_64")
    torch = audit.packages("torch==2.7.1", "--python", "3.12", gpu="P40")["torch"]
    assert (torch["verdict"], torch["evidence"]) == ("blocked", "a scan of its files")


def test_a_fix_that_brings_a_blocked_release_of_another_package_is_none(audit, project):
    audit.kernels("helper", "1", "sm_80")
    project.wheel("helper", "2")
    audit.kernels("kern", "1", "sm_61 sm_80", ["helper<2"])
    audit.kernels("kern", "2", "sm_80", ["helper>=2"])
    assert audit.packages("kern==2", gpu="P40")["kern"]["pins"] == {}


PIP = "call('pip', 'install', 'nose')"


def test_a_source_is_clear_only_if_it_is_plain_python(audit, project):
    finding = {"setup.py": "setup(packages = find_packages())", "aside/make.py": "run(['nvcc'])"}
    sources = {
        "plain": {"plain/__init__.py": "import os; device = 'cuda'"},
        "described": {"setup.cfg": "[metadata]\ndescription = Filters, with CUDA support."},
        "tested": {"setup.py": f"\nclass D(develop):\n    def run(self):\n\n        {PIP}\nsetup()"},
        "installing": {"setup.py": f"\nclass D(develop):\n    pass\n{PIP}"},
        "compiled": {"src/fast.cpp": ""},
        "toolkit": {"setup.py": "os.environ.get('CUDA_PATH')"},
        "helped": {"tools/make.py": "run(['nvcc'])"},
        "stray": finding,
        "packaged": finding | {"aside/__init__.py": ""},
        "named": finding | {"named/__init__.py": "import aside.make"},
        "fetching": {"setup.py": "urlretrieve(wheel)"},
        "backed": {"pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "wheel_stub.buildapi"'},
    }
    project.wheel("lib", "1")
    for name, files in sources.items():
        audit.sdist(name, "1", SETUP | files, ["lib"])
    packages = audit.packages(*(f"{name}==1" for name in sources))
    assert {name for name, each in packages.items() if each["verdict"] != "unknown"} == {
        "plain",
        "described",
        "tested",
        "stray",
        "lib",
    }
    assert "src/fast.cpp" in packages["compiled"]["why"]


def test_a_source_requires_what_its_setup_py_lists(audit, project):
    project.wheel("lib", "1")
    setup = "from setuptools import setup\nsetup(name='app', install_requires=['lib'])"
    audit.sdist("app", "1", {"setup.py": setup, "app/__init__.py": "def f():\n    from lib import gone"})
    assert audit.packages("app==1")["app"]["verdict"] == "limited"


def test_a_folder_is_read_as_a_source_is_and_each_time(audit, project):
    project.wheel("lib", "1")
    project.write("own/pyproject.toml", '[project]\nname = "own"\nversion = "1"\ndependencies = ["lib"]')
    project.write("own/venv/pyvenv.cfg", "")
    project.write("own/venv/lib/other.c", "")
    file = project.write("r.txt", "-e ./own")
    assert audit.packages(file)["own"]["verdict"] == "clear"
    project.write("own/own/kernel.cu", "")
    assert audit.packages(file)["own"]["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("own_code", "user_code", "verdict"),
    [
        ("", "from jit import compile", "clear"),
        ("", "from jit import compile, cuda", "unknown"),
        ("", "import jit\nif chosen:\n    import jit.cuda", "limited"),
        ("import jit.cuda.driver", "import jit", "unknown"),
        ("load(sources=['cuda/wrappers.cu'])", "import jit", "unknown"),
    ],
)
def test_loose_kernels_count_only_if_something_uses_them(audit, project, own_code, user_code, verdict):
    files = {"jit/cuda/driver.py": "# for CUDA", "jit/cuda/wrappers.cu": ""}
    project.wheel("jit", "1", f"compile = 1\n{own_code}", files=files)
    project.wheel("sound", "1", user_code, ["jit"])
    jit = audit.packages("sound==1")["jit"]
    assert jit["verdict"] == verdict
    assert ("gpumatrix try" in jit["fix"]) == (verdict == "unknown")  # an install would show no more


def test_sources_are_not_stray_if_the_package_imports_what_compiles_them(audit, project):
    files = {
        "gan/ops/act.cu": "",
        "gan/ops/act.py": "load('act.cu')",
        "gan/model.py": "from .ops.act import f",
    }
    project.wheel("gan", "1", files=files)
    assert audit.packages("gan==1")["gan"]["verdict"] == "unknown"
