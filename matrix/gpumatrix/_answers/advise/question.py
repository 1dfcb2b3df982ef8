"""What advice is asked for: what the user states, and for the rest this machine."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from pytest_gpumatrix._core.facts import GpuModel
from pytest_gpumatrix._core.hardware import probe, this_os

from ..._base import UserError
from ..._compat import Environment, Needs, needs_for, needs_of


def stated_needs(
    cards: Sequence[GpuModel],
    system: str | None,
    driver: Version | None,
    features: Sequence[str],
    python: str | None,
) -> Needs:
    """`python` is a version, or the path of an interpreter or environment."""
    if cards:
        needs = needs_for(cards, system or ("linux" if this_os() == "macos" else this_os()))
    else:
        needs = _of_this_machine(system)
    needs = replace(needs, features=tuple(dict.fromkeys(features)), driver=driver or needs.driver)
    if python is None:
        return needs
    if re.fullmatch(r"[23]\.\d{1,2}(\.\d{1,2})?", python) and not os.path.exists(python):
        return replace(needs, python=python)
    environment = Environment.read(python, needs.os, needs.processor, needs.driver)
    here = Needs((), this_os(), processor="aarch64" if platform.machine() == "aarch64" else "x86_64")
    if here.processor == "aarch64":
        needs = replace(needs, processor=here.processor)  # any card can sit in an Arm server
        environment = replace(environment, processor=here.processor)
    if (here.platform, here.processor) != (needs.platform, needs.processor):
        environment = environment.elsewhere(needs.os, needs.processor)
    return replace(needs, python=environment.interpreter.version, environment=environment)


def _of_this_machine(system: str | None) -> Needs:
    machine = probe()
    if not machine.gpus:
        raise UserError(
            f'this machine has {machine.hardware}. Name a card, as in --gpu "GTX 1080 Ti"; '
            "if it does have one, run gpumatrix doctor"
        )
    needs = needs_of(machine)
    # The driver and glibc belong to this OS.
    return needs_for(needs.cards, system) if system and system != needs.os else needs
