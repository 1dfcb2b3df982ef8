"""`gpumatrix bisect`."""

from __future__ import annotations

import argparse
import os
from functools import partial
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core.hardware import Machine, Profile, probe

from .._base import UserError, require_writable
from .._base.config import StackSpec, load_config
from .._execution.bisect import (
    ReleaseRunner,
    Trial,
    output,
    package_name,
    parse_version,
    releases_between,
    search,
    stacks,
)
from .._execution.runner import (
    Settings,
    choose_profiles,
    machine_of,
    say,
    simulated_profiles,
    stdout_to_stderr,
)
from .._execution.stacks import Workspace, stopping_cleanly
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("package", metavar="PACKAGE", help="the package whose releases are searched")
    add("--good", required=True, metavar="VERSION", help="a release with which the check works")
    add(
        "--bad",
        required=True,
        metavar="VERSION",
        help="an older or newer one with which it does not, or `latest`",
    )
    add("--check", required=True, metavar="ID", help="the check's id, or as much of its name as tells which")
    base = parser.add_mutually_exclusive_group()
    base.add_argument("--stack", metavar="NAME", help="the stack that gives the other packages")
    base.add_argument("--here", action="store_true", help="take them from the current environment")
    add("--config", type=Path, metavar="FILE", help="default: gpumatrix.toml or pyproject.toml")
    card = parser.add_mutually_exclusive_group()
    card.add_argument("--emulate", metavar="PROFILE", help="run under this profile")
    card.add_argument("--simulate", metavar="CARD", help="run as this card, with no GPU")
    add("--wheelhouse", type=Path, metavar="DIR", help="take releases and packages only from this folder")
    add("--records", type=Path, metavar="DIR", help="where records go (default: .gpumatrix/bisect)")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    package = package_name(arguments.package)
    asked = parse_version("--good", arguments.good), parse_version("--bad", arguments.bad)
    if asked[0] == asked[1]:
        raise UserError(f"--good and --bad are the same release, {asked[0] or 'latest'}")
    if not arguments.check.strip():
        raise UserError("--check is empty")
    settings = _settings(arguments)
    with stopping_cleanly(), stdout_to_stderr():
        machine, profile = _machine_and_profile(arguments)
        base = _base(arguments, package, machine, settings)
        ends, releases = releases_between(package, asked, base, machine, settings)
        say(f"Searching {len(releases)} releases of {package} in the stack {base.family or base.name}")
        runner = ReleaseRunner(
            package, stacks.opened(base, package, machine, settings), machine, profile, settings
        )
        check = runner.find_check(arguments.check, ends).id
        say(f"The check is {check}")
        found = search(releases, partial(_try, runner, check))
        settings.workspace.prune()
        say()
    if arguments.json:
        options.print_json(output.as_data(found, package, check, base.family or base.name))
    else:
        print(output.as_text(found, package, check))
    return 0 if found.is_complete else 1


def _settings(arguments: argparse.Namespace) -> Settings:
    config = load_config(arguments.config)
    if arguments.wheelhouse and not arguments.wheelhouse.is_dir():
        raise UserError(f"--wheelhouse: there is no folder {arguments.wheelhouse}")
    workspace = Workspace.under(config.root, arguments.wheelhouse and arguments.wheelhouse.resolve())
    # Not among the table's records, where each step would be a stack with one check.
    records = Path(os.path.abspath(arguments.records or workspace.folder / "bisect"))
    require_writable(workspace.folder, records)
    return Settings(config, workspace, records, note="A step of gpumatrix bisect.")


def _machine_and_profile(arguments: argparse.Namespace) -> tuple[Machine, Profile | None]:
    option, word = (
        ("--simulate", arguments.simulate) if arguments.simulate else ("--emulate", arguments.emulate)
    )
    if word and word.lower() == "all":
        raise UserError(f"{option}: a search runs under one profile, not all")
    for profile in simulated_profiles([word] if arguments.simulate else []):
        say(f"Simulating {profile.name}, with no GPU")
        return machine_of(profile), profile
    machine = probe()
    say(f"This machine: {machine.os}, {machine.hardware}")
    return machine, choose_profiles([word] if word else [], machine)[0]


def _base(arguments: argparse.Namespace, package: str, machine: Machine, settings: Settings) -> StackSpec:
    if arguments.here:
        return stacks.HERE
    if arguments.stack:
        return stacks.named_base(arguments.stack, package, settings.config)
    return stacks.default_base(package, machine, settings)


def _try(runner: ReleaseRunner, check: str, version: Version) -> Trial:
    trial = runner.trial(version, check)
    status = (trial.module or trial.at(None)).status
    say(f"{runner.package} {version}: {status}{' (earlier record)' if trial.reused else ''}")
    return trial
