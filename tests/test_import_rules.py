"""Who may import what. The plugin and the suite run in other environments than the command."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.records import passed, write_record

ROOT = Path(__file__).parents[1]
SOURCES = [
    (folder, file.relative_to(ROOT / folder))
    for folder in ("plugin", "matrix")
    for file in (ROOT / folder).rglob("*.py")
]
MODULES = {
    ".".join(file.with_suffix("").parts) for _, file in SOURCES if file.stem not in ("__init__", "_version")
}
STDLIB = {*sys.stdlib_module_names, "tomllib"}
UNDER_TEST = {"accelerate", "bitsandbytes", "gguf", "llama_cpp", "peft", "torch", "transformers"}
THEIR_DEPENDENCIES = {"kernels", "numpy", "safetensors", "triton"}
MATRIX_EXTRA = {
    *("chardet", "filelock", "httpx2", "huggingface_hub", "jinja2", "markupsafe", "nox", "numpy", "pandas"),
    *("pip", "submitit", "tomli", "unearth", "uv", "yaml"),
}
# What the plugin knows and records, as against its hooks.
SHARED = {f"pytest_gpumatrix.{part}" for part in ("_core", "_emulation", "_simulation", "_version")}
#: By package; the longest name that fits a module decides.
ALLOWED = {
    "pytest_gpumatrix": {"pytest_gpumatrix", "pytest", "_pytest", "pluggy", "packaging", "tomli"},
    # It runs inside a simulated program, whose environment may hold nothing but torch.
    "pytest_gpumatrix._simulation.values": {"pytest_gpumatrix._simulation.values", "torch"},
    # This part is loaded only once the program has imported Triton.
    "pytest_gpumatrix._simulation.values.triton": {"pytest_gpumatrix._simulation.values", "torch", "triton"},
    "gpumatrix": {"gpumatrix", "packaging", *SHARED, *MATRIX_EXTRA},
    # These run in a stack's environment.
    "gpumatrix._execution.runner.launch": {"pytest_gpumatrix._isolation"},
    "gpumatrix._execution.fitting.recipe": {"gpumatrix._execution.fitting.recipe", "packaging", *UNDER_TEST},
    "gpumatrix.suite": {
        *("gpumatrix.suite", "pytest_gpumatrix", "pytest", "packaging"),
        *UNDER_TEST,
        *THEIR_DEPENDENCIES,
    },
}


def within(name, packages):
    return [package for package in packages if f"{name}.".startswith(f"{package}.")]


def imports(source, package):
    """Also those inside functions, and those made by a call with a constant name."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            yield from (name.value for name in node.args[:1] if isinstance(name, ast.Constant))


def forbidden(source, package, module=""):
    rule = max(within(f"{package}.{module}", ALLOWED), key=len)
    return [
        name
        for name in imports(source, package)
        if name != "pytest_gpumatrix"  # to find its files
        and (
            not within(name, STDLIB | ALLOWED[rule])
            or (rule == "gpumatrix" and within(name, ["gpumatrix.suite"]))  # that would load torch
        )
    ]


def test_every_module_keeps_to_the_rules():
    found = {
        file.as_posix(): forbidden(
            (ROOT / folder / file).read_bytes(), ".".join(file.parent.parts), file.stem
        )
        for folder, file in SOURCES
    }
    assert found
    assert {file: names for file, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("package", "source"),
    [
        ("pytest_gpumatrix", "def f():\n    import torch.cuda"),
        ("pytest_gpumatrix._session", "from gpumatrix import nox"),
        ("pytest_gpumatrix", "importlib.import_module('pandas')"),
        ("gpumatrix._binaries", "from torch import cuda"),
        ("gpumatrix._execution", "from ..suite import _compat"),
        ("gpumatrix._execution", "from pytest_gpumatrix import _plugin"),
        ("gpumatrix.suite.llama", "from ..._base import text"),
        ("gpumatrix.suite", "import pandas"),
    ],
)
def test_a_breach_is_found(package, source):
    assert len(forbidden(source, package)) == 1


def reached_into(source, package):
    """The modules of another package that are imported past its `__init__`."""
    for name in imports(source, package):
        module = name.rpartition(".")[0]
        if module in MODULES and not within(package, [module.rpartition(".")[0]]):
            yield module


def test_a_package_is_entered_through_its_init():
    found = {
        str(file): modules
        for folder, file in SOURCES
        if (modules := {*reached_into((ROOT / folder / file).read_bytes(), ".".join(file.parent.parts))})
    }
    # nox.py is a second front end of `gpumatrix run`.
    assert found == {str(Path("gpumatrix/nox.py")): {"gpumatrix._cli.run"}}


# It notes each attempt, so that it also tells where the library is not installed.
WATCHER = """
import sys

class Watcher:
    def find_spec(self, name, path=None, target=None):
        print("imports", name.partition(".")[0], file=sys.__stderr__)

sys.meta_path.insert(0, Watcher())
"""


def attempted_by(code, folder):
    run = subprocess.run([sys.executable, "-c", WATCHER + code], cwd=folder, capture_output=True, check=True)
    return {line.split()[1].decode() for line in run.stderr.splitlines() if line.startswith(b"imports ")}


def test_a_pytest_run_with_the_plugin_loads_nothing_heavy(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (tmp_path / "test_a.py").write_text("def test_a(): pass\ndef test_b(gpu): pass", encoding="utf-8")
    words = ["-s", "-p", "gpumatrix", "--gpumatrix-record=records"]
    attempted = attempted_by(f"import pytest; sys.exit(pytest.main({words}))", tmp_path)
    assert "pytest_gpumatrix" in attempted
    assert not attempted & {"gpumatrix", *UNDER_TEST, *MATRIX_EXTRA}


def test_no_command_starts_with_a_library_under_test_or_a_slow_one(tmp_path):
    code = "from gpumatrix._cli.commands import _COMMANDS\n"
    code += "for name in _COMMANDS: __import__(f'gpumatrix._cli.{name}')"
    attempted = attempted_by(code, tmp_path)
    assert "gpumatrix" in attempted
    assert not attempted & {*UNDER_TEST, "chardet", "huggingface_hub", "pandas", "unearth"}


def test_the_table_of_one_record_needs_no_pandas(tmp_path):
    record = write_record(tmp_path, [passed("t.py::a")])
    code = "from pathlib import Path\nfrom gpumatrix._table import load_table\n"
    code += f"assert load_table([Path({record.name!r})]).labels"
    assert "pandas" not in attempted_by(code, tmp_path)
