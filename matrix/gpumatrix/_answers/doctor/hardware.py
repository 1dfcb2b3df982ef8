"""Findings about the driver, the cards and the compiler."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core import CAPABILITIES, Capability
from pytest_gpumatrix._core.facts import RELEASES, toolkit_range

from .bus import BusCard, cards_on_bus
from .notice import Notice, Setup

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv")
_LAST_BRANCHES = "Branch 470 is the last for Kepler, and 580 for Maxwell, Pascal and Volta."


def driver_findings(setup: Setup) -> Iterator[Notice]:
    machine, chosen = setup.machine, os.environ.get(_VISIBLE)
    if machine.driver.state == "broken":
        yield _broken_driver(setup)
    elif machine.gpus:
        # Cards that were left out on purpose are no fault.
        yield from _missing_models(setup, cards_on_bus(machine.os) if chosen is None else [])
    elif machine.driver.state == "ok" and chosen is not None:
        cause = f"CUDA sees no card, and {_VISIBLE} is set to {chosen!r}, which may hide them all."
        yield Notice("card-not-visible", "problem", cause, unset_line(_VISIBLE, machine.os))
    elif on_bus := cards_on_bus(machine.os):
        yield _no_card_for_cuda(setup, on_bus)
    else:
        remark = "Under WSL the card comes with the Windows driver; install none inside WSL."
        cause = f"This machine has {machine.hardware}, so nothing was held against a card."
        yield Notice("no-gpu", "note", cause, "", remark if machine.os == "wsl" else "")


def unset_line(variable: str, system: str) -> str:
    return f"Remove-Item Env:{variable}" if system == "windows" else f"unset {variable}"


def _broken_driver(setup: Setup) -> Notice:
    machine = setup.machine
    cause = f"The NVIDIA driver is broken: {machine.driver.problem}."
    if "stub" in cause or "forward-compat" in cause:
        remark = "Or take only the toolkit's stubs and compat folders out of it."
        return Notice("driver-broken", "problem", cause, "unset LD_LIBRARY_PATH", remark)
    if "fabric manager" in cause:
        return Notice("driver-broken", "problem", cause, "sudo systemctl start nvidia-fabricmanager")
    restart = {"windows": "Restart-Computer", "wsl": "wsl.exe --shutdown"}.get(machine.os, "sudo reboot")
    return Notice("driver-broken", "problem", cause, restart, "If that does not help, reinstall the driver.")


def _no_card_for_cuda(setup: Setup, on_bus: Sequence[BusCard]) -> Notice:
    seen = f"The OS sees an NVIDIA card ({_models(on_bus)}) and CUDA does not"
    if any(Path(mark).exists() for mark in _CONTAINER_MARKS):
        cause = f"{seen}: this container was started without it."
        return Notice("card-not-visible", "problem", cause, "docker run --gpus all IMAGE")
    if any(card.driver == "nouveau" for card in on_bus):
        why = "the nouveau driver holds it, and has no CUDA"
    elif setup.machine.driver.state == "absent":
        why = "NVIDIA's driver is not installed"
    else:
        why = "the installed driver does not serve that card, or is not loaded"
    return Notice("card-not-visible", "problem", f"{seen}: {why}.", *_driver_fix(setup.machine.os))


def _missing_models(setup: Setup, on_bus: Sequence[BusCard]) -> Iterator[Notice]:
    """A container or a batch job sees every card of its host on the bus, so counts alone tell nothing."""
    if setup.machine.os == "windows":
        lost = list(on_bus) if len({card.model for card in on_bus}) > len(setup.cards) else []
    else:
        served = any(card.driver == "nvidia" for card in on_bus)
        lost = [card for card in on_bus if served and card.driver != "nvidia"]
    if lost:
        cause = f"The OS sees a card that NVIDIA's driver does not serve, and CUDA lacks ({_models(lost)})."
        yield Notice("card-not-visible", "warning", cause, *_driver_fix(setup.machine.os))


def _models(cards: Sequence[BusCard]) -> str:
    return "PCI id " + " or ".join(sorted({card.model for card in cards}))


def _driver_fix(system: str) -> tuple[str, str]:
    if system == "windows":
        return "start https://www.nvidia.com/drivers", _LAST_BRANCHES
    remark = "That is for Ubuntu; elsewhere install the distribution's NVIDIA driver. Then reboot."
    return "sudo ubuntu-drivers install", f"{remark} {_LAST_BRANCHES}"


def prefetch_findings(setup: Setup) -> Iterator[Notice]:
    for card in setup.cards:
        if not card.prefetch:
            cause = f"{card.name} cannot prefetch managed memory here, so paged optimizers free no memory."
            yield Notice("no-prefetch", "note", cause, "", "Use an 8-bit optimizer without paging.")


def compiler_findings(setup: Setup) -> Iterator[Notice]:
    """nvcc matters only to what is compiled here, so these are never more than warnings."""
    if setup.machine.toolkit is None:
        return
    nvcc, cuda = Version(setup.machine.toolkit), setup.environment.cuda
    faults = []
    for card in setup.cards:
        toolkits = toolkit_range(card.cc)
        if toolkits and nvcc < toolkits.first:
            faults.append(("nvcc-too-old", f"predates {card.name} ({card.cc}), which needs {toolkits.first}"))
        elif toolkits and not toolkits.holds(nvcc):
            faults.append(
                ("nvcc-too-new", f"has dropped {card.name} ({card.cc}); {toolkits.last} is the last")
            )
    if cuda and Version(cuda).major != nvcc.major:
        faults.append(("nvcc-torch-mismatch", f"is of another major release than torch's CUDA {cuda}"))
    for kind, fault in faults:
        cause = f"nvcc {nvcc} {fault}. Building CUDA extensions fails; ready-made wheels do not use nvcc."
        fix = f"conda install -c nvidia cuda-toolkit={_fitting_toolkit(setup)}"
        yield Notice(kind, "warning", cause, fix, "Or install that toolkit from NVIDIA, and set CUDA_HOME.")


def _fitting_toolkit(setup: Setup) -> str:
    """That of the torch that will be here once the other fixes are made, if it builds for the cards."""
    cuda = (setup.advice.cuda if setup.cards else None) or setup.environment.cuda
    candidates = [*([Version(cuda)] if cuda else []), *(release.cuda for release in reversed(RELEASES))]
    if cuda:
        candidates.sort(key=lambda toolkit: toolkit.major != Version(cuda).major)
    ranges = [toolkits for card in setup.cards if (toolkits := toolkit_range(card.cc))]
    fitting = (toolkit for toolkit in candidates if all(toolkits.holds(toolkit) for toolkits in ranges))
    return str(next(fitting, None) or ranges[0].last or ranges[0].first)


def arch_list(setup: Setup) -> str | None:
    """A TORCH_CUDA_ARCH_LIST. For a card that nvcc predates, PTX of the newest target that it knows."""
    nvcc = Version(setup.machine.toolkit) if setup.machine.toolkit else None
    targets: dict[Capability, str] = {}
    for cc in sorted({card.cc for card in setup.cards}):
        toolkits = toolkit_range(cc)
        older = [c for c in CAPABILITIES if nvcc and c < cc and not c.is_tegra and _builds(nvcc, c)]
        if nvcc and toolkits and nvcc < toolkits.first and older:
            targets[older[-1]] = "+PTX"
        else:
            targets.setdefault(cc, "")
    return ";".join(f"{cc}{suffix}" for cc, suffix in sorted(targets.items())) or None


def _builds(nvcc: Version, cc: Capability) -> bool:
    toolkits = toolkit_range(cc)
    return toolkits is not None and toolkits.holds(nvcc)
