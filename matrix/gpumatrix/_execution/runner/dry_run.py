"""Says what a run would do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pytest_gpumatrix._core.facts import GpuModel
from pytest_gpumatrix._core.hardware import Profile

from ..._base import UserError, inspect_interpreter
from ..._compat import driver_of
from ..stacks import (
    Plan,
    StackError,
    Workspace,
    current_interpreter,
    find_built,
    pin_line,
)
from .console import say
from .job import label
from .selection import Planned, builds_of

_Packages = list[dict[str, Any]]  # as a pylock.toml has them
_GIGABYTES_A_BUILD = 3


def describe(stacks: Sequence[Planned], profiles: Sequence[Profile | None], workspace: Workspace) -> None:
    for stack, its_profiles in builds_of(stacks, profiles):
        name, plan = stack.label, stack.plan
        if isinstance(plan, StackError):
            say(f"\n{name}: cannot run here: {plan}")
            continue
        versions = [f"{package} {version}" for package, version in plan.versions.items()]
        say(f"\n{name}: {', '.join([f'Python {plan.python}', *versions])}")
        packages = _packages_to_install(plan, workspace)
        say(f"  environment: {_environment(plan, packages, workspace)}")
        for line in _warnings(plan, packages, its_profiles, workspace):
            say(f"  {line}")
        for profile in its_profiles:
            say(f"  job: {label(stack.spec.name, profile)}")


def say_downloads(stacks: Sequence[Planned], workspace: Workspace, *, may_skip: bool) -> None:
    """CUDA builds are large, so that is said first. Stacks share the files that they have in common."""
    plans = {repr(stack.plan.resolution.pins): stack.plan for stack in stacks if isinstance(stack.plan, Plan)}
    listings = (_packages_to_install(plan, workspace) for plan in plans.values())
    files = (_file_of(package) for listing in listings if isinstance(listing, list) for package in listing)
    sizes = {file["url"]: file.get("size") for file in files if file.get("url", "").startswith("http")}
    if sizes:
        known = sum(filter(None, sizes.values())) / 1e9
        size = (
            f"{known:.1f} GB"
            if all(sizes.values())
            else f"about {_GIGABYTES_A_BUILD} GB for each CUDA build of torch"
        )
        skip = " --simulate none runs on the CPU alone." * may_skip
        say(f"To download, unless uv's cache has them: {len(sizes)} files, {size}.{skip}")


def _file_of(package: dict[str, Any]) -> dict[str, Any]:
    file: dict[str, Any] = (package.get("wheels") or [package.get("sdist") or package.get("archive") or {}])[
        0
    ]
    return file


def _packages_to_install(plan: Plan, workspace: Workspace) -> _Packages | StackError:
    if plan.existing or find_built(plan, workspace):
        return []
    checkouts = [snapshot.name for snapshot in plan.snapshots]
    pins = [pin_line(name, pin) for name, pin in plan.resolution.pins.items() if name not in checkouts]
    uv = plan.installer(workspace, None)
    try:
        return uv.describe(pins) if pins else []
    except StackError as error:
        return error


def _environment(plan: Plan, packages: _Packages | StackError, workspace: Workspace) -> str:
    if plan.existing:
        return f"{plan.existing.prefix}, as it is"
    if built := find_built(plan, workspace):
        return f"{built}, already built"
    if isinstance(packages, StackError):
        return f"to be built; its downloads cannot be listed: {packages}"
    lines = ["to be built"]
    for package in packages:
        file = _file_of(package)
        action = "download" if file.get("url", "").startswith("http") else "install from disk"
        size = f" ({file['size'] / 1e6:.1f} MB)" if "size" in file else ""
        source = ", and compile it" if "sdist" in package and not package.get("wheels") else ""
        lines.append(f"{action} {package['name']} {package.get('version', '')}{size}{source}")
    return "\n    ".join([*lines, *(f"build {each.name} from its source" for each in plan.snapshots)])


def _warnings(
    plan: Plan, packages: _Packages | StackError, profiles: Sequence[Profile | None], workspace: Workspace
) -> Iterator[str]:
    """What `gpumatrix audit` would say, for this machine's cards and those that the profiles stand for."""
    from ..._answers.audit import Target, audit_environment, audit_pylock, obstacles

    machine = plan.machine
    if not machine.gpus or isinstance(packages, StackError):
        return
    real = [GpuModel(card.name, card.cc) for card in machine.gpus]
    cards = [
        card
        for profile in profiles
        for card in ([GpuModel(profile.card or profile.name, profile.cc)] if profile and profile.cc else real)
    ]
    targets = [
        Target(card, machine.os, machine.processor, driver_of(machine)) for card in dict.fromkeys(cards)
    ]
    try:
        if plan.existing:
            cells = audit_environment(plan.existing, targets)
        elif built := find_built(plan, workspace):
            cells = audit_environment(inspect_interpreter(built), targets)
        else:
            parent = current_interpreter() if plan.spec.inherit else None
            sources = plan.installer(workspace, None).request.sources_with_ties
            cells = audit_pylock(packages, sources, plan.python, targets, parent, say)
    except UserError as error:
        yield f"warning: unknown: its packages cannot be inspected: {error}"
        return
    for obstacle in obstacles(cells):
        yield f"warning: {obstacle.finding.verdict}: {obstacle.title}: {obstacle.finding.why}"
