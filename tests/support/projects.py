"""A user's project with a package index of its own, made of tiny wheels."""

import csv
import os
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

from gpumatrix._base.config.reader import load_config
from gpumatrix._cli.commands import main
from gpumatrix._execution.stacks.environment import prepare
from gpumatrix._execution.stacks.plan import plan_stack
from gpumatrix._execution.stacks.pythons import this_processor
from gpumatrix._execution.stacks.workspace import Workspace
from pytest_gpumatrix._core.capability import Capability
from pytest_gpumatrix._core.hardware.machine import Card, Driver, Machine
from pytest_gpumatrix._core.hardware.probing import this_os
from pytest_gpumatrix._core.records.reader import read_record

#: For a config's first line. A new process takes seconds to work out the site's pages for all cards.
SMALL_SITE = "site.targets = ['tested']\n"

# A build backend that needs nothing from an index. It packs the folder that has the package's name.
_BACKEND = """
import os, pathlib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    file = "{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, file), "w") as wheel:
        for path in pathlib.Path("{name}").rglob("*.*"):
            wheel.write(path)
        wheel.writestr("{name}/flags.txt", os.environ.get("CMAKE_ARGS", ""))
        fields = "Metadata-Version: 2.1\\nName: {name}\\nVersion: 1.0\\n"
        wheel.writestr("{name}-1.0.dist-info/METADATA", fields)
        wheel.writestr("{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("{name}-1.0.dist-info/RECORD", "{name}/__init__.py,,\\n")
    return file
"""


def machine(*capabilities, os=None, driver=("580.65.06", "13.0")):
    gpus = tuple(Card(f"card {cc}", Capability.parse(cc), 2**33, True) for cc in capabilities)
    processor = "x86_64" if os else this_processor()
    return Machine(os or this_os(), processor, Driver("ok", *driver) if gpus else Driver("absent"), gpus)


def write_wheel(folder, name, version, code="", requires=(), files=None, tag="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    content = {
        f"{name}/__init__.py": f"VERSION = {version!r}\n{code}\n",
        f"{info}/METADATA": "\n".join([*fields, *(f"Requires-Dist: {need}" for need in requires), ""]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **(files or {}),
    }
    content[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        for member, text in content.items():
            wheel.writestr(member, text)
    return path


def write_source(folder, name, code=""):
    (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / name / "__init__.py").write_text(code, encoding="utf-8")
    (folder / "backend.py").write_text(_BACKEND.format(name=name), encoding="utf-8")
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    (folder / "pyproject.toml").write_text(f'{system}[project]\nname = "{name}"\nversion = "1.0"\n', "utf-8")
    return folder


def evaluate(environment, expression):
    """What that environment's Python prints for it, with `use` importing a module."""
    code = f"import importlib; use = importlib.import_module; print({expression})"
    command = [environment.interpreter.executable, "-c", code]
    return subprocess.check_output(command, env=environment.environ(), text=True, cwd="/").strip()


class Project:
    def __init__(self, root, capfd):
        self.root, self.wheels, self._capfd = root / "project", root / "wheels", capfd
        self.root.mkdir()
        self.wheels.mkdir()
        self.records_folder = self.root / ".gpumatrix" / "records"

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def configure(self, text):
        self.write("gpumatrix.toml", text)

    def wheel(self, *arguments, **options):
        return write_wheel(self.wheels, *arguments, **options)

    def plan(self, name=None, on=None, wheelhouse=None):
        config = load_config()
        spec = config.select([name])[0] if name else config.stacks[0]
        return plan_stack(spec, on or machine(), config, Workspace.under(self.root, wheelhouse))

    def prepare(self, name=None, on=None, wheelhouse=None):
        plan = self.plan(name, on, wheelhouse)
        return prepare(plan, Workspace.under(self.root, wheelhouse), lambda step: None)

    def command(self, *words):
        """Runs it in this process, and gives the exit status. `output` is what it printed."""
        self._capfd.readouterr()
        status = main(list(map(str, words)))
        self.output = "".join(self._capfd.readouterr())
        return status

    def start(self, *words, **options):
        command = [sys.executable, "-m", "gpumatrix", *map(str, words)]
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
        )

    def records(self):
        found = filter(None, map(read_record, self.records_folder.glob("*.jsonl")))
        return sorted(found, key=lambda record: record.run.started)

    def table(self, site=".gpumatrix/site"):
        """The status of each (stack, test name) on the CPU."""
        with Path(self.root, site, "support.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["arch"] == "cpu"]
        return {(row["stack"], row["check"].rpartition("::")[2]): row["status"] for row in rows}


@pytest.fixture
def project(tmp_path, tmp_path_factory, monkeypatch, capfd):
    """The working folder. Its only source of packages is `project.wheels`, as pip's find-links."""
    project = Project(tmp_path, capfd)
    monkeypatch.chdir(project.root)
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    # Without bytecode, each start in a built stack compiles pytest again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    settings = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": project.wheels.as_uri(),
        "UV_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "uv-cache"),
        "UV_NO_CONFIG": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_HTTP_RETRIES": "0",
        "GPUMATRIX_TORCH_INDEX": "",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # ours would double the time that each pytest takes to start
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return project
