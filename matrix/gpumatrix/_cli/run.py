"""`gpumatrix run`, which the nox sessions call too."""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

from .._base import UserError, require_own_page, require_writable
from .._base.config import Config, StackSpec, load_config
from .._execution.runner import Settings, WholeRun, say
from .._execution.stacks import Workspace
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
    add(
        "--simulate",
        action="append",
        default=[],
        metavar="CARD",
        help="run as this card with no GPU, or `all`; `none` is a native run; may be repeated",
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
    named = _named_stacks(arguments, settings.config)
    out = Path(os.path.abspath(arguments.out or Workspace.under(settings.config.root).folder / "site"))
    require_writable(settings.workspace.folder)
    if not arguments.dry_run:
        require_writable(settings.records, out)
        require_own_page(out)

    whole = WholeRun(settings)
    with whole.interruptible():
        if arguments.slurm:
            from .run_slurm import run_on_cluster

            is_over = run_on_cluster(arguments, named, settings, whole.outcomes)
        else:
            is_over = whole.run_here(named, arguments.emulate, arguments.simulate, dry_run=arguments.dry_run)
        if not is_over:
            return whole.status
    settings.workspace.prune()
    if not whole.was_refused:
        say()
        whole.say_summary(build_table(settings, out))
    return whole.status


def _refuse_conflicts(arguments: argparse.Namespace) -> None:
    given = {f"--{name.replace('_', '-')}" for name, value in vars(arguments).items() if value}
    if not arguments.slurm and (needy := given & {"--node-type", "--detach", "--collect"}):
        raise UserError(f"{min(needy)} needs --slurm")
    if arguments.slurm and arguments.simulate:
        raise UserError("--simulate needs no GPU, so run it without --slurm")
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
