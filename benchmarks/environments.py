"""Three stacks that share a torch, first import included: ours against plain nox with virtualenv and pip."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpumatrix._base.config.model import Config, StackSpec
from gpumatrix._execution.runner.job import Settings, make_job
from gpumatrix._execution.runner.readiness import verify
from gpumatrix._execution.stacks.environment import prepare
from gpumatrix._execution.stacks.plan import Plan, plan_stack
from gpumatrix._execution.stacks.workspace import Workspace
from pytest_gpumatrix._core.hardware.probing import probe

from .ratios import Ratio, best_times, report

_LIBRARIES = ("torch", "transformers", "peft", "bitsandbytes", "accelerate")
_STACKS = (
    StackSpec("newest", _LIBRARIES),
    StackSpec("transformers-4", (*_LIBRARIES, "transformers<5")),
    StackSpec("older-bitsandbytes", (*_LIBRARIES, "bitsandbytes==0.48.2")),
)
_NOXFILE = """
import nox

@nox.session(venv_backend="virtualenv")
@nox.parametrize("packages", {packages!r}, ids=["a", "b", "c"])
def stack(session, packages):
    session.install("pytest", *packages)
    session.run("python", "-c", "import {modules}", env={{"HF_HUB_OFFLINE": "1"}})
"""


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as scratch:
        warm, ours, plain = (Path(scratch, name) for name in ("warm", "ours", "plain"))
        # Both get the same versions, and find their downloads cached.
        packages = [_pip_arguments(plan) for plan in _prepare(warm, imports=False)]
        for arguments in packages:
            _run("pip", "download", "--no-deps", "--dest", str(warm / "wheels"), *arguments, cwd=warm)
        plain.mkdir()
        noxfile = _NOXFILE.format(packages=packages, modules=", ".join(_LIBRARIES))
        (plain / "noxfile.py").write_text(noxfile, encoding="utf-8")

        times = best_times(lambda: _prepare(ours, imports=True), lambda: _run("nox", cwd=plain), rounds=1)
        yield Ratio("time to prepare three stacks", times[0], times[1], limit=1 / 3)
        yield Ratio("disk for three stacks", _megabytes(ours), _megabytes(plain), limit=1 / 2, unit="MB")


def _prepare(root: Path, *, imports: bool) -> list[Plan]:
    machine, config, workspace = probe(), Config(root), Workspace.under(root)
    plans = [plan_stack(spec, machine, config, workspace) for spec in _STACKS]
    for plan in plans:
        job = make_job(plan, prepare(plan, workspace, _quiet), Settings(config, workspace, root))
        if imports:
            verify(job, machine, _quiet)
    return plans


def _quiet(step: str) -> None:
    pass


def _pip_arguments(plan: Plan) -> list[str]:
    links = [f"--find-links={link}" for link in plan.resolution.links]
    return [*links, *(f"{name}=={version}" for name, version in plan.resolution.pins.items())]


def _run(module: str, *words: str, cwd: Path) -> None:
    subprocess.run([sys.executable, "-m", module, *words], cwd=cwd, check=True, capture_output=True)


def _megabytes(top: Path) -> float:
    """A file with several links counts once, and in full although uv's cache shares it."""
    found = (os.lstat(os.path.join(folder, name)) for folder, _, names in os.walk(top) for name in names)
    return sum({status.st_ino: status.st_size for status in found}.values()) / 1e6


if __name__ == "__main__":
    raise SystemExit(report(measure()))
