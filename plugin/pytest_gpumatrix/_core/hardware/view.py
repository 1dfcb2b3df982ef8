"""Which cards a process would see. A conftest.py or a test may change that after the probe has looked."""

from __future__ import annotations

import os
from dataclasses import dataclass

from .machine import Machine


@dataclass(frozen=True)
class View:
    visible: tuple[str, ...] | None  # CUDA_VISIBLE_DEVICES; None shows all
    order: str

    @classmethod
    def current(cls) -> View:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
        visible = None if listed is None else tuple(name.strip() for name in listed.split(","))
        return cls(visible, os.environ.get("CUDA_DEVICE_ORDER", "FASTEST_FIRST"))

    def name(self, device: int) -> str:
        """What CUDA_VISIBLE_DEVICES calls the card that has this device number here."""
        if self.visible is None:
            return str(device)
        return self.visible[device] if device < len(self.visible) else ""


@dataclass(frozen=True)
class ProbeResult:
    """What the probe found, and the view in which it did."""

    machine: Machine
    view: View

    def is_model_of(self, card: int, device: int, view: View) -> bool:
        """Whether this device number, in that view, is known to be of the model of `machine.gpus[card]`."""
        all_alike = self.view.visible is None and len(self.machine.models) == 1
        if view.order != self.view.order and not all_alike:
            return False
        gpus, name = self.machine.gpus, view.name(device)
        if name.startswith("GPU-") and all_alike:
            return True
        return any(self.view.name(n) == name and gpu.model == gpus[card].model for n, gpu in enumerate(gpus))
