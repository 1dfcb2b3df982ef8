"""`gpumatrix run`, which the nox sessions call too."""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

from pytest_gpumatrix._core.hardware import Machine, probe

from .._base import RunError, UserError, require_writable
from .._base.config import Config, StackSpec, load_config
from .._execution.runner import (
    Outcome,
    Settings,
    choose_profiles,
    default_stacks,
    describe,
    plan_all,
    run_matrix,
    runnable,
    say,
)
from .._execution.stacks import Workspace, stopping_cleanly
from . import options
from .run_packages import stated_stack
from .run_table import build_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to pytest."
    parser.set_defaults(pytest_args=[])
    add = parser.add_argument
    add(
        "--config",
        type=Path,
        metavar="FILE",
        help="default: gpumatrix.toml or pyproject.toml",
    )
    add("--stack", action="append", default=[], metavar="NAME", help="run this stack; may be repeated")
    add("--packages", nargs="+", metavar="PACKAGE", help="make the one stack of these; --stack labels it")
    options.add_python(parser, "with --packages: the stack's Python, such as 3.12", metavar="VERSION")
    add("--here", action="store_true", help="use the current environment as the one stack")
    add(
        "--emulate",
        action="append",
        default=[],
        metavar="PROFILE",
        help="run under this profile, or `all`; `none` adds a native run; may be repeated",
    )
    add("--wheelhouse", type=Path, metavar="DIR", help="take packages only from this folder")
    add("--resume", action="store_true", help="run only what the records do not hold yet")
    add("--records", type=Path, metavar="DIR", help="where records go (default: .gpumatrix/records)")
    add("--out", type=Path, metavar="DIR", help="where the table goes (default: .gpumatrix/site)")
    add("--note", default="", metavar="TEXT", help="free text for the records")
    add("--box", default="", metavar="NAME", help="a label for this machine, which cells and diff then name")
    add("--dry-run", action="store_true", help="print the jobs, the downloads and what cannot run here")
    add = parser.add_argument_group("on a cluster").add_argument
    add("--slurm", action="store_true", help="submit a job for each stack and node type of the config")
    add("--node-type", action="append", default=[], metavar="NAME", help="only this one; may be repeated")
    add("--detach", action="store_true", help="return once the jobs are submitted")
    add("--collect", action="store_true", help="wait for the submitted jobs, and submit none")


def run(arguments: argparse.Namespace) -> int:
    _refuse_conflicts(arguments)
    settings = _settings(arguments)
    config, workspace = settings.config, settings.workspace
    named = _named_stacks(arguments, config)
    out = Path(os.path.abspath(arguments.out or Workspace.under(config.root).folder / "site"))
    require_writable(workspace.folder, *(() if arguments.dry_run else (settings.records, out)))

    machine = None if arguments.slurm else probe()
    outcomes: dict[str, Outcome] = {}
    interrupted = False
    try:
        with stopping_cleanly():
            if machine:
                is_over = _run_here(arguments, named, machine, settings, outcomes)
            else:
                from .run_slurm import run_on_cluster

                is_over = run_on_cluster(arguments, named, settings, outcomes)
        if not is_over:
            return max((outcome.status for outcome in outcomes.values()), default=0)
    except KeyboardInterrupt:
        interrupted = True
    workspace.prune()
    return _conclude(outcomes, interrupted, machine, settings, out)


def _run_here(
    arguments: argparse.Namespace,
    named: list[StackSpec],
    machine: Machine,
    settings: Settings,
    outcomes: dict[str, Outcome],
) -> bool:
    """Fills `outcomes` as they come, and tells whether the table is due."""
    say(f"This machine: {machine.os}, {machine.hardware}")
    profiles = choose_profiles(arguments.emulate, machine)
    specs = named or default_stacks(settings.config, machine)
    stacks = runnable(plan_all(specs, machine, settings.config, settings.workspace), named=bool(named))
    if arguments.dry_run:
        describe(stacks, profiles, settings.workspace)
        return False
    if not stacks:
        raise RunError("no stack is left to run here; --stack NAME runs one all the same")
    for name, outcome in run_matrix(stacks, profiles, settings):
        outcomes[name] = outcome
    return True


def _refuse_conflicts(arguments: argparse.Namespace) -> None:
    given = {f"--{name.replace('_', '-')}" for name, value in vars(arguments).items() if value}
    if not arguments.slurm and (needy := given & {"--node-type", "--detach", "--collect"}):
        raise UserError(f"{min(needy)} needs --slurm")
    if arguments.python and not arguments.packages:
        raise UserError("--python needs --packages; a configured stack names its own")
    if arguments.slurm and sys.platform == "win32":
        raise UserError("--slurm does not run on Windows; use it on the cluster's login node")
    choosers = {"--stack", "--packages", "--here", "--emulate", "--node-type"}
    if arguments.collect and (others := given & {*choosers, "--resume", "--detach", "--dry-run"}):
        raise UserError(f"--collect takes all jobs that were submitted, so it cannot go with {min(others)}")


def _settings(arguments: argparse.Namespace) -> Settings:
    config = load_config(arguments.config)
    wheelhouse = arguments.wheelhouse and Path(os.path.abspath(arguments.wheelhouse))
    if wheelhouse and not wheelhouse.is_dir():
        raise UserError(f"--wheelhouse: there is no folder {arguments.wheelhouse}")
    workspace = Workspace.under(config.root, wheelhouse)
    records = Path(os.path.abspath(arguments.records or workspace.folder / "records"))
    if arguments.slurm and config.cluster.folder:
        workspace = Workspace.under(config.cluster.folder, wheelhouse)
    workspace = replace(workspace, resuming=arguments.resume)
    return Settings(
        config,
        workspace,
        records,
        tuple(arguments.pytest_args),
        arguments.note,
        arguments.resume,
        arguments.box,
    )


def _named_stacks(arguments: argparse.Namespace, config: Config) -> list[StackSpec]:
    if arguments.here and (arguments.stack or arguments.packages):
        other = "--stack" if arguments.stack else "--packages"
        raise UserError(f"--here makes the current environment the one stack, so it cannot go with {other}")
    if arguments.packages:
        return [stated_stack(arguments.packages, arguments.python, arguments.stack, config)]
    return (
        [StackSpec("here", interpreter=sys.executable)] if arguments.here else config.select(arguments.stack)
    )


def _conclude(
    outcomes: dict[str, Outcome], interrupted: bool, machine: Machine | None, settings: Settings, out: Path
) -> int:
    status = max([int(interrupted), *(outcome.status for outcome in outcomes.values())])
    if status == 2 and not any(outcome.record for outcome in outcomes.values()):
        return status
    say()
    page = None
    if any(settings.records.rglob("*.jsonl")):
        try:
            page = build_table(settings, out)
        except OSError as error:
            raise RunError(f"the table cannot be written: {error.strerror}; the records are kept") from None
        say()
    for name, outcome in outcomes.items():
        say(f"{name}: {outcome.summary}")
    if interrupted:
        say("Interrupted. Every finished result is kept, and --resume runs the rest.")
    elif machine and not machine.gpus:
        say(f"No GPU was tested: this machine has {machine.hardware}.")
    elif not (machine is None and status) and not any(outcome.tested_gpu for outcome in outcomes.values()):
        # A Slurm job that ended early does not say what it had tested.
        say("No GPU was tested: no check ran on one.")
    say(f"Records: {settings.records}")
    if page:
        say(f"Table: {page}")
    return max(status, machine is not None and machine.driver.state == "broken")
