"""Findings about the installed builds of torch and bitsandbytes, held against the machine."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from packaging.version import Version

from pytest_gpumatrix._core import CAPABILITIES
from pytest_gpumatrix._core.facts import Situation, known_issues, minimum_driver
from pytest_gpumatrix._core.hardware import Card
from pytest_gpumatrix._core.records import find_distribution

from ..._compat import Environment, command_line
from ..._compat.catalogue import PACKAGES, builds
from .finding import Finding, Setup
from .hardware import unset_line

_FORCED_LIBRARY = "BNB_CUDA_VERSION"


def torch_findings(setup: Setup) -> Iterator[Finding]:
    environment, driver = setup.environment, setup.machine.driver
    torch = environment.packages.get("torch")
    if torch is None:
        cause = "This interpreter has no torch. If your application has its own, name that with --python."
        if setup.cards:
            yield setup.mended_by_advice("no-torch", cause, "torch", "warning")
        else:
            yield Finding("no-torch", "note", cause, "")
        return
    if not setup.cards:
        return
    if torch.cuda == "cpu":
        cause = f"torch {torch.version} is a CPU-only build: it has no CUDA, and cannot use the GPU."
        yield setup.mended_by_advice("cpu-only-build", cause, "torch")
        return
    if torch.cuda and driver.cuda and Version(torch.cuda).major > Version(driver.cuda).major:
        needed = minimum_driver(Version(torch.cuda), setup.machine.os) or "a newer one"
        cause = (
            f"torch {torch.version} is built for CUDA {torch.cuda}, and the driver is too old: it supports "
            f"CUDA {driver.cuda}. That build needs driver {needed}."
        )
        yield setup.mended_by_advice("driver-too-old", cause, "torch")
    yield from _kernel_findings(setup, "torch")


def bitsandbytes_findings(setup: Setup) -> Iterator[Finding]:
    environment = setup.environment
    package = environment.packages.get("bitsandbytes")
    if not (package and setup.cards and environment.cuda):
        return
    forced = os.environ.get(_FORCED_LIBRARY)
    if forced and forced[:2] != environment.cuda.partition(".")[0]:
        cause = f"{_FORCED_LIBRARY}={forced} makes bitsandbytes load a library for another CUDA than torch's."
        yield Finding("cuda-library-missing", "warning", cause, unset_line(_FORCED_LIBRARY, setup.machine.os))
    if _lacks_library(environment):
        cause = f"bitsandbytes {package.version} has no native library for CUDA {forced or environment.cuda}."
        if forced:
            yield Finding(
                "cuda-library-missing", "problem", cause, unset_line(_FORCED_LIBRARY, setup.machine.os)
            )
        else:
            yield setup.mended_by_advice("cuda-library-missing", cause, "bitsandbytes")
    else:
        yield from _kernel_findings(setup, "bitsandbytes")


def _lacks_library(environment: Environment) -> bool:
    """Then it runs on no card at all, where a library that is there runs on some."""
    return all(environment.inspect("bitsandbytes", cc).verdict == "no" for cc in CAPABILITIES)


def _kernel_findings(setup: Setup, name: str) -> Iterator[Finding]:
    environment = setup.environment
    build = f"{name} {environment.packages[name].version} (CUDA {environment.cuda or 'unknown'})"
    for card in setup.cards:
        verdict, source, mostly = environment.inspect(name, card.cc)
        target = f"{card.name} ({card.cc.sm}; inspected: {source})"
        if verdict == "no":
            yield setup.mended_by_advice("no-kernel-image", f"{build} holds no kernels for {target}.", name)
        elif verdict == "jit":
            cause = f"{build} has PTX for {target}, which the driver compiles: the first run is slow."
            yield Finding("jit-kernels", "note", cause, "")
        elif verdict in ("partly", None) and not mostly:
            python = str(environment.interpreter.executable)
            check = command_line(["gpumatrix", "check", "--python", python], setup.machine.os)
            holds = "holds only some of its" if verdict else "may or may not hold"
            yield Finding("kernels-in-doubt", "warning", f"{build} {holds} kernels for {target}.", check)


def glibc_findings(setup: Setup) -> Iterator[Finding]:
    glibc = setup.machine.glibc
    for name in [name for name in PACKAGES if glibc and name in setup.environment.packages]:
        version, needed = setup.environment.packages[name].version, _glibc_of_wheel(setup, name)
        newest = [build for build in builds(name) if build.os == "linux" and build.index == "pypi"][-1]
        if not setup.needs.glibc_runs(needed):
            cause = f"{name} {version} needs glibc {needed}, and this system has {glibc}."
            if setup.cards:
                yield setup.mended_by_advice("glibc-too-old", cause, name)
            else:
                again = setup.pip_install("--force-reinstall", name)
                yield Finding("glibc-too-old", "problem", cause, again)
        elif not setup.needs.glibc_runs(newest.glibc):
            cause = (
                f"The newest {name} needs glibc {newest.glibc} and this system has {glibc}, so installers "
                "quietly take an older release."
            )
            yield Finding("glibc-old", "note", cause, "", "A container or a newer OS gets you the newest.")


def _glibc_of_wheel(setup: Setup, name: str) -> str | None:
    distribution = find_distribution(name, setup.environment.interpreter.search_path)
    tags = re.findall(r"manylinux_(\d+)_(\d+)_", (distribution and distribution.read_text("WHEEL")) or "")
    return str(min(Version(f"{major}.{minor}") for major, minor in tags)) if tags else None


def known_issue_findings(setup: Setup) -> Iterator[Finding]:
    for issue in known_issues().values():
        if cards := [card.name for card in setup.cards if issue.condition.holds(_situation(setup, card))]:
            names = [requirement.name for requirement in issue.condition.packages] or ["torch"]
            installed = ", ".join(f"{name} {setup.environment.versions.get(name, '')}" for name in names)
            fixed = f" Fixed in {issue.fixed_in}." if issue.fixed_in else ""
            cause = f"{issue.title}: {installed} on {' and '.join(cards)} (reported: {issue.link}).{fixed}"
            yield setup.mended_by_advice(issue.id, cause, names[0])


def _situation(setup: Setup, card: Card) -> Situation:
    versions = setup.environment.versions
    return Situation(setup.machine.os, card.cc, card.name, card.memory, card.prefetch, versions)
