"""The environment in which a card's model runs: the user's own, or the card's checked stack."""

from __future__ import annotations

from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core import cache_folder
from pytest_gpumatrix._core.facts import GpuModel
from pytest_gpumatrix._core.hardware import Profile
from pytest_gpumatrix._simulation import obstacle

from ..._answers.advise import Advice, advise
from ..._base import RunError, UserError, inspect_interpreter
from ..._base.config import Config, StackSpec
from ..._compat import needs_for
from ..._table import CheckedStack, checked_stack, published_experience
from ..runner import Task, machine_of, plan_for_card
from ..stacks import Environment, StackError, Workspace, machine_error, prepare

_NAME = "checked stack"
_LIBRARIES = ("torch", "transformers", "peft", "bitsandbytes", "accelerate")


class NoStack(Exception):
    """No versions serve the card. The message says why."""


def packages_of(environment: Environment) -> dict[str, str]:
    installed = environment.stack().packages
    return {name: installed[name].version for name in _LIBRARIES if name in installed}


def own_environment(python: str) -> Environment:
    interpreter = inspect_interpreter(python)
    if problem := obstacle(interpreter.executable):
        raise UserError(problem)
    return Environment(python, interpreter, programs=(interpreter.executable.parent,))


def checked_environment(profile: Profile) -> Environment:
    """Installed once; after that it needs no index. A card without a checked stack gets the advised one."""
    assert profile.cc
    needs = needs_for([GpuModel(profile.card or profile.name, profile.cc)], "linux")
    stack: CheckedStack | Advice | None = checked_stack(published_experience(), needs)
    if not stack:
        stack = advise(needs)
        if not stack.packages:
            raise NoStack(stack.problem)
    versions = {name: Version(version).public for name, version in stack.packages.items()}
    # An older torch serves where the card's own build of this one cannot be had.
    packages = [f"{name}{'<=' if name == 'torch' else '=='}{version}" for name, version in versions.items()]
    spec = StackSpec(_NAME, tuple(packages))
    workspace = Workspace(cache_folder() / "fit", resuming=True)
    [planned] = plan_for_card([spec], profile, machine_of(profile), Config(Path.cwd()), workspace)
    try:
        if isinstance(plan := planned.plan, StackError):
            raise plan
        environment = Task(planned.label, lambda progress: prepare(plan, workspace, progress)).result()
    except (StackError, OSError) as error:
        cause = machine_error(error) if isinstance(error, OSError) else error
        raise RunError(
            f"the checked stack of {profile.name} cannot be installed: {cause}; --python names another"
        ) from None
    workspace.prune()
    return environment
