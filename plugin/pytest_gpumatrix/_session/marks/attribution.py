"""Whether a result speaks for a card, and for which."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._core.hardware import View
from ..session_info import SessionInfo
from . import torch_state
from .usage import Usage

UNPINNED = "nothing shows that it ran on this card, not another; use --gpumatrix-isolate"
MOVED = "the tests changed CUDA_VISIBLE_DEVICES or CUDA_DEVICE_ORDER, so its card is not known"


def of_unmarked(usage: Usage, info: SessionInfo) -> dict[str, Any]:
    """What to observe of a test that asked for no GPU and used one."""
    gpus = info.machine.gpus
    visible = info.pinned or range(len(gpus))
    used = [visible[device] for device in usage.allocated_on] or list(visible)
    card = gpus[used[0]]
    facts = {"card": used[0], "seen": ["torch"] if torch_state.started_cuda() else []}
    if any(gpus[position].model != card.model for position in used):
        return {**facts, "doubt": UNPINNED}
    if has_moved(used[:1], info):
        return {**facts, "doubt": MOVED}
    if info.profile and info.profile.cc and info.profile.cc > card.cc:
        return {**facts, "doubt": f"{card.name} is older than the profile {info.profile.name}"}
    return facts


def has_moved(cards: Sequence[int], info: SessionInfo) -> bool:
    if not cards:
        return False
    pinned, view = info.pinned, View.current()
    return not all(
        info.probed.is_model_of(card, pinned.index(card) if pinned else card, view) for card in cards
    )


def may_have_strayed(cards: Sequence[int], usage: Usage, info: SessionInfo) -> bool:
    """A process that sees several card models must not credit one with another's work."""
    if info.pinned is not None or len(info.machine.models) < 2:
        return False
    gpus = info.machine.gpus
    given = {gpus[position].model for position in cards}
    if used := {gpus[device].model for device in usage.allocated_on}:
        return not used <= given
    return gpus[0].model not in given  # where a library launches unless it is told otherwise
