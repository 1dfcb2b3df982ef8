"""Findings about versions that do not go together."""

from __future__ import annotations

from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.records import find_distribution

from ..._compat import ADVISED_LIBRARIES, COMPANIONS, Clash, Environment, clashes, companion_fits, fits
from .notice import Notice, Setup, Severity

_KIND = "library-version-conflict"


def conflict_findings(setup: Setup) -> Iterator[Notice]:
    environment = setup.environment
    for clash in known_clashes(environment):
        yield _finding(setup, clash)
    torch = environment.packages.get("torch")
    for name in COMPANIONS:
        package = environment.packages.get(name)
        if torch and package and not companion_fits(name, package.version, package.cuda, torch.cuda):
            builds = f"for {_build(package.cuda)}, and torch for {_build(torch.cuda)}"
            cause = f"{name} {package.version} is built {builds}."
            if setup.cards:
                yield setup.fixed_by_advice(_KIND, cause, name)
            else:
                yield Notice(
                    _KIND, "problem", cause, setup.pip("install", "--force-reinstall", "torch", name)
                )


def known_clashes(environment: Environment) -> list[Clash]:
    found = [
        *_compiled_against_another(environment),
        *clashes(environment.versions, environment.os),
        *_declared(environment),
    ]
    return list({(clash.package, clash.needs): clash for clash in found}.values())


def _build(cuda: str | None) -> str:
    return "the CPU" if cuda == "cpu" else f"CUDA {cuda}"


def _compiled_against_another(environment: Environment) -> Iterator[Clash]:
    torch = environment.versions.get("torch")
    for name, pin in environment.torch_pins.items():
        if torch and not fits(torch, f"=={pin}"):
            yield Clash(name, "torch", f"=={pin}")


def _declared(environment: Environment) -> Iterator[Clash]:
    """What the installed metadata asks for and does not get."""
    search_path, python = environment.interpreter.search_path, environment.interpreter
    markers = {"extra": "", "python_version": python.minor, "python_full_version": python.version}
    for name in environment.packages:
        distribution = find_distribution(name, search_path)
        for line in (distribution and distribution.requires) or ():
            try:
                wanted = Requirement(line)
                applies = wanted.marker is None or wanted.marker.evaluate(markers)
            except (InvalidRequirement, ValueError):
                continue
            there = find_distribution(wanted.name, search_path) if applies else None
            # A label is the vendor's own (`torch==2.7.1+cu126`), and `companion_fits` judges that.
            specifier = ",".join(sorted(str(bound).partition("+")[0] for bound in wanted.specifier))
            if applies and (there is None or not fits(there.version, specifier)):
                yield Clash(name, canonicalize_name(wanted.name), specifier)


def _finding(setup: Setup, clash: Clash) -> Notice:
    environment = setup.environment
    there = find_distribution(clash.needs, environment.interpreter.search_path)
    state = f"{clash.needs} {there.version} is installed" if there else "it is not installed"
    requirement = clash.needs + clash.specifier
    cause = f"{clash.package} {environment.versions[clash.package]} needs {requirement}, and {state}."
    # transformers checks its requirements as it is imported; the others mostly bear a near miss.
    fatal = clash.needs in environment.packages or clash.package == "transformers"
    severity: Severity = "problem" if fatal else "warning"
    is_advised = clash.package in (*ADVISED_LIBRARIES, *COMPANIONS)
    if clash.needs == "torch" and there and not is_advised:
        return setup.fixed_by_advice(_KIND, cause, clash.package, severity)
    if setup.cards and (clash.needs == "torch" or {clash.package, clash.needs} & {*setup.advice.changes}):
        return setup.fixed_by_advice(_KIND, cause, clash.package, severity)  # pip's own torch may drop a card
    return Notice(_KIND, severity, cause, setup.pip("install", requirement))
