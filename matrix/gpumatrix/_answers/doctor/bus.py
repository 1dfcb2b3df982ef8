"""The NVIDIA cards that the operating system sees, whether or not CUDA does."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from pytest_gpumatrix._core import ProgramError, run_program
from pytest_gpumatrix._core.hardware import Machine, View

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"
_GIVEN_TO_A_GUEST = ("vfio-pci", "pci-stub")
_ASK_WINDOWS = "(Get-CimInstance Win32_VideoController).PNPDeviceID"


class BusCard(NamedTuple):
    model: str  # its PCI id, 10de:1b38
    driver: str | None = None  # the Linux kernel module that holds it


def has_no_nvidia_device(machine: Machine) -> bool:
    """False for a card whose driver is broken or missing, or that CUDA_VISIBLE_DEVICES may be hiding."""
    may_be_hidden = machine.driver.state == "ok" and View.current().visible is not None
    return not (machine.gpus or machine.driver.state == "broken" or may_be_hidden or cards_on_bus(machine.os))


def cards_on_bus(os: str) -> list[BusCard]:
    if os == "windows":
        return _windows_cards()
    return _linux_cards(_PCI_DEVICES) if os == "linux" else []


def _linux_cards(devices: Path) -> list[BusCard]:
    cards = []
    for device in sorted(devices.glob("*")):
        try:
            vendor, kind, model = (
                (device / name).read_text(encoding="ascii").strip() for name in ("vendor", "class", "device")
            )
        except (OSError, ValueError):
            continue
        link = device / "driver"
        driver = link.readlink().name if link.is_symlink() else None
        if vendor == _NVIDIA and kind.startswith(_DISPLAY_CLASS) and driver not in _GIVEN_TO_A_GUEST:
            cards.append(BusCard(f"10de:{model.removeprefix('0x')}", driver))
    return cards


def _windows_cards() -> list[BusCard]:
    command = ["powershell", "-NoProfile", "-NonInteractive", "-Command", _ASK_WINDOWS]
    try:
        child = run_program(command, seconds=20)
    except ProgramError:
        return []
    models = re.findall(r"ven_10de&dev_(\w{4})", child.stdout.lower())
    return [BusCard(f"10de:{model}") for model in models]
