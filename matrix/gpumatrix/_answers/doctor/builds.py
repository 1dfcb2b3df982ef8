"""Findings about the installed builds of the libraries, held against the machine."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from packaging.version import Version

from pytest_gpumatrix._core import CAPABILITIES
from pytest_gpumatrix._core.facts import (
    Library,
    Situation,
    known_issues,
    libraries,
    library_of,
)
from pytest_gpumatrix._core.hardware import Card
from pytest_gpumatrix._core.records import find_distribution

from ..._compat import ADVISED_LIBRARIES, COMPANIONS, Fit, command_line
from ..._compat.catalogue import PACKAGES, builds
from .hardware import unset_line
from .notice import Notice, Setup


def torch_findings(setup: Setup) -> Iterator[Notice]:
    environment, driver = setup.environment, setup.machine.driver
    torch = environment.packages.get("torch")
    if torch is None:
        cause = "This interpreter has no torch. If your application has its own, name that with --python."
        if setup.cards:
            yield setup.fixed_by_advice("no-torch", cause, "torch", "warning")
        else:
            yield Notice("no-torch", "note", cause, "")
        return
    if not setup.cards:
        return
    if torch.cuda == "cpu":
        cause = f"torch {torch.version} is a CPU-only build: it has no CUDA, and cannot use the GPU."
        yield setup.fixed_by_advice("cpu-only-build", cause, "torch")
        return
    if torch.cuda and not setup.needs.driver_runs(torch.cuda):
        cause = (
            f"torch {torch.version} is built for CUDA {torch.cuda}, and the driver is too old: it supports "
            f"CUDA {driver.cuda}. That build needs {setup.needs.driver_floor(torch.cuda)}."
        )
        yield setup.fixed_by_advice("driver-too-old", cause, "torch")
    yield from _kernel_findings(setup, "torch", libraries()["torch"])


def library_findings(setup: Setup) -> Iterator[Notice]:
    """Beside a torch without CUDA, that one finding stands for all the libraries that need torch."""
    environment = setup.environment
    torch = environment.packages.get("torch")
    for name in environment.with_gpu_code if setup.cards else ():
        library = library_of(name)
        if library is None or name == "torch" or library.seldom_used:
            continue
        if library.binary_per_cuda:
            yield from _per_cuda_findings(setup, name, library, library.binary_per_cuda.variable)
        elif not (torch and torch.cuda == "cpu" and (name in COMPANIONS or library.part_of)):
            yield from _kernel_findings(setup, name, library)


def _per_cuda_findings(setup: Setup, name: str, library: Library, variable: str) -> Iterator[Notice]:
    """For a library that loads one of several binaries, by torch's CUDA release or by `variable`."""
    environment = setup.environment
    if not environment.cuda:
        return
    forced, unset = os.environ.get(variable), unset_line(variable, setup.machine.os)
    if forced and forced[:2] != environment.cuda.partition(".")[0]:
        cause = f"{variable}={forced} makes {name} load a library for another CUDA than torch's."
        yield Notice("cuda-library-missing", "warning", cause, unset)
    # A binary that is there runs on some card.
    if any(environment.fit(name, cc).runs != "no" for cc in CAPABILITIES):
        yield from _kernel_findings(setup, name, library)
        return
    cause = (
        f"{name} {environment.versions[name]} has no native library for CUDA {forced or environment.cuda}."
    )
    if forced:
        yield Notice("cuda-library-missing", "problem", cause, unset)
    else:
        yield setup.fixed_by_advice("cuda-library-missing", cause, name)


def _kernel_findings(setup: Setup, name: str, library: Library) -> Iterator[Notice]:
    environment = setup.environment
    build = f"{name} {environment.versions[name]}"
    if name == "torch" or library.binary_per_cuda:
        build += f" (CUDA {environment.cuda or 'unknown'})"
    for card in setup.cards:
        fit = environment.fit(name, card.cc, card.name)
        target = f"{card.name} ({card.cc.sm}; inspected: {fit.source})"
        if fit.runs == "no":
            yield _cannot_run(setup, library, build, target, fit)
        elif fit.lost:
            yield Notice("features-lost", "note", f"{build} on {target}: {fit.why}.", "")
        elif fit.runs == "jit" and fit.binary:
            cause = f"{build} has PTX for {target}, which the driver compiles: the first run is slow."
            yield Notice("jit-kernels", "note", cause, "")
        elif (fit.runs == "partly" and not (fit.usable and environment.build(name))) or (
            fit.runs == "unknown" and library.in_suite
        ):
            yield _in_doubt(setup, library, build, target, fit)


def _cannot_run(setup: Setup, library: Library, build: str, target: str, fit: Fit) -> Notice:
    if fit.basis == "library entry":
        cause = f"{build} cannot run on {target}: {fit.why}."
    else:
        cause = f"{build} holds no kernels for {target}."
    instead = (fit.floor and fit.floor.instead) or library.instead
    remark = f"Use {instead}." if instead else ""
    if library.serves:
        cause += f" {library.part_of} needs it only for {', '.join(library.serves)}."
        return Notice("features-lost", "note", cause, "", remark)
    fixed = library.part_of or library.name
    if fixed == "torch" or library.advised or library.name in COMPANIONS:
        return setup.fixed_by_advice("no-kernel-image", cause, fixed)
    if library.gpu_code == "install-time" and fit.floor is None:
        remark = "It is compiled on install, for the cards that its build settings name: build it again."
        return Notice("no-kernel-image", "warning", cause, "", remark)
    name = build.partition(" ")[0]
    remark = f"Or take a build of it that is made for the card. {remark}".strip()
    return Notice("no-kernel-image", "problem", cause, setup.pip("uninstall", name), remark)


def _in_doubt(setup: Setup, library: Library, build: str, target: str, fit: Fit) -> Notice:
    holds = "holds only some of its" if fit.runs == "partly" else "may or may not hold"
    cause = f"{build} {holds} kernels for {target}."
    if not library.in_suite:
        return Notice("kernels-in-doubt", "note", cause, "")
    python = str(setup.environment.interpreter.executable)
    check = command_line(["gpumatrix", "check", "--python", python], setup.machine.os)
    return Notice("kernels-in-doubt", "warning", cause, check)


def glibc_findings(setup: Setup) -> Iterator[Notice]:
    glibc = setup.machine.glibc
    for name in [name for name in PACKAGES if glibc and name in setup.environment.packages]:
        version, needed = setup.environment.packages[name].version, _glibc_of_wheel(setup, name)
        on_pypi = [build for build in builds(name) if build.os == "linux" and build.index == "pypi"]
        newest = on_pypi[-1] if on_pypi and name in ("torch", *ADVISED_LIBRARIES) else None
        if not setup.needs.glibc_runs(needed):
            cause = f"{name} {version} needs glibc {needed}, and this system has {glibc}."
            if setup.cards:
                yield setup.fixed_by_advice("glibc-too-old", cause, name)
            else:
                again = setup.pip("install", "--force-reinstall", name)
                yield Notice("glibc-too-old", "problem", cause, again)
        elif newest and not setup.needs.glibc_runs(newest.glibc):
            cause = (
                f"The newest {name} needs glibc {newest.glibc} and this system has {glibc}, so installers "
                "quietly take an older release."
            )
            yield Notice("glibc-old", "note", cause, "", "A container or a newer OS gets you the newest.")


def _glibc_of_wheel(setup: Setup, name: str) -> str | None:
    distribution = find_distribution(name, setup.environment.interpreter.search_path)
    tags = re.findall(r"manylinux_(\d+)_(\d+)_", (distribution and distribution.read_text("WHEEL")) or "")
    return str(min(Version(f"{major}.{minor}") for major, minor in tags)) if tags else None


def known_issue_findings(setup: Setup) -> Iterator[Notice]:
    for issue in known_issues().values():
        if cards := [card.name for card in setup.cards if issue.condition.holds(_situation(setup, card))]:
            names = [requirement.name for requirement in issue.condition.packages] or ["torch"]
            installed = ", ".join(f"{name} {setup.environment.versions.get(name, '')}" for name in names)
            fixed = f" Fixed in {issue.fixed_in}." if issue.fixed_in else ""
            cause = f"{issue.title}: {installed} on {' and '.join(cards)} (reported: {issue.link}).{fixed}"
            yield setup.fixed_by_advice(issue.id, cause, names[0])


def _situation(setup: Setup, card: Card) -> Situation:
    versions = setup.environment.versions
    return Situation(setup.machine.os, card.cc, card.name, card.memory, card.prefetch, versions)
