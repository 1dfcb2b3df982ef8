"""Says what a run would do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pytest_gpumatrix._core.hardware import Profile

from ..stacks import Plan, StackError, Workspace, find_built, installer, pin_line
from .console import say
from .job import label
from .selection import Planned, builds_of


def describe(stacks: Sequence[Planned], profiles: Sequence[Profile | None], workspace: Workspace) -> None:
    for stack, its_profiles in builds_of(stacks, profiles):
        name, plan = stack.spec.name, stack.plan
        if isinstance(plan, StackError):
            say(f"\n{name}: cannot run here: {plan}")
            continue
        versions = [f"{package} {version}" for package, version in plan.versions.items()]
        say(f"\n{name}: {', '.join([f'Python {plan.python}', *versions])}")
        say(f"  environment: {_environment(plan, workspace)}")
        for profile in its_profiles:
            say(f"  job: {label(name, profile)}")


def _environment(plan: Plan, workspace: Workspace) -> str:
    if plan.existing:
        return f"{plan.existing.prefix}, as it is"
    if built := find_built(plan, workspace):
        return f"{built}, already built"
    checkouts = [snapshot.name for snapshot in plan.snapshots]
    pins = [pin_line(name, pin) for name, pin in plan.resolution.pins.items() if name not in checkouts]
    uv = replace(installer(plan.spec, plan.machine, workspace, None), links=plan.resolution.links)
    try:
        packages = uv.describe(pins) if pins else []
    except StackError as error:
        return f"to be built; its downloads cannot be listed: {error}"
    lines = ["to be built"]
    for package in packages:
        file = (package.get("wheels") or [package.get("sdist") or package.get("archive") or {}])[0]
        action = "download" if file.get("url", "").startswith("http") else "install from disk"
        size = f" ({file['size'] / 1e6:.1f} MB)" if "size" in file else ""
        source = ", and compile it" if "sdist" in package and not package.get("wheels") else ""
        lines.append(f"{action} {package['name']} {package.get('version', '')}{size}{source}")
    return "\n    ".join([*lines, *(f"build {name} from its source" for name in checkouts)])
