"""A plain `nox` runs the stacks of gpumatrix.toml. The other sessions are for working on gpumatrix itself."""

import shutil
from pathlib import Path

import nox

import gpumatrix.nox

gpumatrix.nox.add_sessions()
development = nox.session(default=False, venv_backend="venv", reuse_venv=True)


@development
def tests(session: nox.Session) -> None:
    """Run the project's tests. `-- -m slow` runs those that need an index, real libraries or a browser."""
    session.install("-e", ".[matrix,test]")
    session.run("pytest", "-n", "auto", "--dist", "worksteal", *session.posargs)


@development
def slurm(session: nox.Session) -> None:
    """Test `--slurm` against a private single-node Slurm, whose packages must be installed."""
    session.install("-e", ".[matrix,test]")
    session.run(
        "pytest", "-m", "slow", "tests/matrix/execution/slurm", *session.posargs, env={"TEST_SLURM": "1"}
    )


@development
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and the import contracts and mypy on the source."""
    session.install("-e", ".[matrix,lint]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")
    session.run("mypy")


@nox.session(default=False, venv_backend="venv", python="3.9")
def oldest(session: nox.Session) -> None:
    """Test the plugin on the oldest Python and pytest that it supports."""
    session.install(".", "pytest==7.4.*", "pytest-xdist", "hypothesis")
    session.run("pytest", "-n", "auto", "tests/plugin", *session.posargs)


@nox.session(default=False, venv_backend="venv")
def release(session: nox.Session) -> None:
    """Build the sdist and the wheel into dist/, and check their metadata, their files and that they start."""
    session.install("build", "twine")
    shutil.rmtree("dist", ignore_errors=True)
    session.run("python", "-m", "build")
    session.run("twine", "check", "--strict", *Path("dist").iterdir())
    session.run("python", "-m", "tools.check_dist", "dist")
    session.install(*map(str, Path("dist").glob("*.whl")))
    session.run("gpumatrix", "--version")


@development
def bench(session: nox.Session) -> None:
    """Run every benchmark beside its baseline, or those named after `--`."""
    session.install("-e", ".[matrix]")
    session.run("python", "-m", "benchmarks", *session.posargs)


@development
def catalogue(session: nox.Session) -> None:
    """Scan the releases that the kernel catalogue lacks, and refresh the version data of `advise`."""
    session.install("-e", ".[matrix]")
    session.run("python", "-m", "tools.catalogue.rebuild", *session.posargs)
    session.run("python", "-m", "tools.catalogue.refresh")
