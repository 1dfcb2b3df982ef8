"""The stack that surrounds the package, and that stack with one release of it."""

from __future__ import annotations

import sys
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from pytest_gpumatrix._core.hardware import Machine
from pytest_gpumatrix._core.records import find_distribution

from ..._base import RunError, UserError
from ..._base.config import Config, StackSpec, requirement_name
from ..runner import Settings, plan_all
from ..stacks import Plan, StackError, digest, pin_line

HERE = StackSpec("here", inherit=True)


def named_base(name: str, package: str, config: Config) -> StackSpec:
    """The stacks of a table that varies only this package are one and the same base."""
    specs = config.select([name])
    first, *others = (replace(_without(package, spec), name="", checkouts=()) for spec in specs)
    if any(other != first for other in others):
        raise UserError(f"--stack {name} stands for several; choose from {', '.join(s.name for s in specs)}")
    if first.interpreter:
        raise UserError(
            f"the stack {name} is an interpreter that is never written to, so {package} cannot be changed "
            "in it. Choose another stack, or run gpumatrix in that environment with --here"
        )
    return replace(specs[0], name=name)


def default_base(package: str, machine: Machine, settings: Settings) -> StackSpec:
    """The first stack that can run here, of those that name the package if there are any."""
    config = settings.config
    if config.file is None and find_distribution("torch", sys.path):
        return HERE
    built = [spec for spec in config.stacks if not spec.interpreter]
    if not built:
        raise UserError(f"{config.file}: no stack installs packages; add one, or use --here")
    naming = [spec for spec in built if _without(package, spec) != spec] or built
    usual = [spec for spec in naming if spec.when == "always" or (spec.when == "gpu" and machine.gpus)]
    if machine.gpus and len(usual) > 1 and package != "torch":
        plans = (plan_all([spec], machine, config, settings.workspace)[0].plan for spec in usual)
        return next((plan.spec for plan in plans if isinstance(plan, Plan) and not plan.obstacle), usual[0])
    return (usual or naming)[0]


def opened(base: StackSpec, package: str, machine: Machine, settings: Settings) -> StackSpec:
    """The base, with room for any release: a date or a checkout of the package would bar them."""
    if base.inherit and package == "torch":
        raise UserError(f"the stack {base.name} keeps the current torch; name one with `packages` in --stack")
    if not base.as_of and not base.checkouts:
        return base
    plan = plan_all([base], machine, settings.config, settings.workspace)[0].plan
    if isinstance(plan, StackError):
        raise RunError(f"the stack {base.name} cannot be the base: {plan}")
    replaced = [snapshot.checkout for snapshot in plan.snapshots if snapshot.name == package]
    if checkouts := tuple(checkout for checkout in base.checkouts if checkout not in replaced):
        base = replace(base, checkouts=checkouts)
    elif base.checkouts:
        base = replace(base, checkouts=(), build=(), borrow=())
    if base.as_of:
        free = {package, *(snapshot.name for snapshot in plan.snapshots)}
        pins = [pin_line(name, pin) for name, pin in plan.resolution.pins.items() if name not in free]
        base = replace(base, as_of=None, requirements=(*base.requirements, *pins))
    return base


def with_release(base: StackSpec, package: str, version: Version) -> StackSpec:
    lines = [line for line in (*base.packages, *base.requirements) if _names(package, line)]
    extras = ",".join(sorted({extra for line in lines for extra in Requirement(line).extras}))
    others = _without(package, base)
    # Records are found again by their label, and these settings are no part of a stack's identity.
    settings = f"-{digest(run_settings(base))[:6]}" if any(run_settings(base)) else ""
    return replace(
        others,
        name=f"{base.family or base.name}-{package}-{version}{settings}",
        packages=(*others.packages, f"{package}{f'[{extras}]' if extras else ''}=={version}"),
    )


def run_settings(spec: StackSpec) -> tuple[object, ...]:
    """What can change a result, besides the versions."""
    return spec.env, spec.gpu_env, spec.pytest_args, spec.build


def _without(package: str, spec: StackSpec) -> StackSpec:
    return replace(
        spec,
        packages=tuple(line for line in spec.packages if not _names(package, line)),
        requirements=tuple(line for line in spec.requirements if not _names(package, line)),
    )


def _names(package: str, line: str) -> bool:
    return requirement_name(line) == package
