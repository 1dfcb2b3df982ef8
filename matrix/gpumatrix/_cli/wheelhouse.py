"""`gpumatrix wheelhouse`."""

from __future__ import annotations

import argparse
import os
import platform
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core.facts import OSES, GpuModel, cuda_of_driver, resolve_gpu
from pytest_gpumatrix._core.hardware import Card, Driver, Machine, probe

from .._base import UserError, require_writable, shell_line
from .._base.config import load_config
from .._execution.runner import say
from .._execution.stacks import (
    PROCESSORS,
    Workspace,
)
from .._execution.wheelhouse import pack
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "What is not given about the offline box is taken from this machine."
    add = parser.add_argument
    add("folder", type=Path, nargs="?", default=Path("wheelhouse"), metavar="DIR", help="default: wheelhouse")
    add("--config", type=Path, metavar="FILE", help="default: gpumatrix.toml or pyproject.toml")
    add("--stack", action="append", default=[], metavar="NAME", help="pack this stack; may be repeated")
    options.add_os(parser, among=OSES)
    add("--processor", type=str.lower, choices=list(PROCESSORS))
    add("--glibc", type=_version, metavar="VERSION", help="default for another platform: 2.28")
    options.add_python(
        parser, "for gpumatrix, and for stacks that name none", metavar="VERSION", type=_version
    )
    options.add_gpu(parser, "a card of the box, or `none`", many=True, type=options.parsed_by(_card, "--gpu"))
    options.add_driver(parser)
    add("--stacks-only", action="store_true", help="leave out gpumatrix itself and what it needs")


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config)
    named = config.select(arguments.stack)
    python = _python(arguments.python or platform.python_version())
    machine = _described(arguments)
    folder, workspace = Path(os.path.abspath(arguments.folder)), Workspace.under(config.root)
    require_writable(folder, workspace.folder)
    say(f"For: {machine.os} on {machine.processor}, Python {python}, {_cards(machine)}")
    if not machine.gpus and not arguments.gpu:
        say("So torch will be a CPU build. For a box with a GPU, name its card with --gpu.")

    status = pack(folder, named, machine, python, config, with_tool=not arguments.stacks_only)
    _say_next_steps(folder, arguments)
    return status


def _described(arguments: argparse.Namespace) -> Machine:
    here = probe()
    machine = replace(
        here, os=arguments.os or here.os, processor=PROCESSORS.get(arguments.processor, here.processor)
    )
    same_platform = (machine.os, machine.processor) == (here.os, here.processor)
    glibc = arguments.glibc or (here.glibc if same_platform else "2.28")
    machine = replace(machine, glibc=glibc if machine.os in ("linux", "wsl") else None)
    if arguments.gpu:
        cards = tuple(
            Card(model.name, model.cc, memory=0, prefetch=False) for model in arguments.gpu if model
        )
        machine = replace(machine, gpus=cards, driver=Driver("ok"))
    if arguments.driver:
        cuda = cuda_of_driver(arguments.driver) or "11.0"
        machine = replace(machine, driver=Driver("ok", str(arguments.driver), str(cuda)))
    return machine


def _card(text: str) -> GpuModel | None:
    return None if text.lower() == "none" else resolve_gpu(text)


def _cards(machine: Machine) -> str:
    return ", ".join(machine.gpus[model].name for model in machine.models) or "no GPU"


def _version(text: str) -> str:
    if not re.fullmatch(r"\d{1,4}(\.\d{1,4}){0,2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a version")
    return text


def _python(version: str) -> str:
    if not Version("3.9") <= Version(version) < Version("4"):
        raise UserError(f"--python: must be a version from 3.9 up, not {version}")
    return ".".join(version.split(".")[:2])


def _say_next_steps(folder: Path, arguments: argparse.Namespace) -> None:
    files = [file for file in folder.iterdir() if file.is_file()]
    say(f"\n{folder}: {len(files)} files, {sum(file.stat().st_size for file in files) / 1e6:,.0f} MB")
    say("Carry it and your project to the box, and run there:")
    line = partial(shell_line, windows=arguments.os == "windows" if arguments.os else os.name == "nt")
    if not arguments.stacks_only:
        say("  " + line(["pip", "install", "--no-index", "-f", folder.name, "pytest-gpumatrix[matrix]"]))
    stacks = [word for name in arguments.stack for word in ("--stack", name)]
    say("  " + line(["gpumatrix", "run", "--wheelhouse", folder.name, *stacks]))
