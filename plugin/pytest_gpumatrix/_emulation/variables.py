"""A profile as the text of environment variables, which the preloaded library reads."""

from __future__ import annotations

import os
from collections.abc import Mapping

from .._core import Capability
from .._core.facts import (
    allowance,
    floors_above,
    has_memory_pools,
    multiprocessors,
    shared_memory,
    variant_of,
)
from .._core.hardware import PROFILE_VARIABLE, Profile
from .layout import NoteKind

FLOORS_VARIABLE = "GPUMATRIX_FLOORS"
_NAMED_WITHOUT_MAKER = ("Tesla", "Quadro", "GRID")


def to_variable(profile: Profile) -> str:
    """`name=pascal;prefetch=1;cc=6.1;...`. A field that is left out keeps the real card's value."""
    fields: dict[str, object] = {"name": profile.name, "prefetch": int(profile.prefetch)}
    if profile.simulated:
        fields["simulated"] = 1
    if profile.cc:
        fields.update(cc=profile.cc, lacks_pools=int(not has_memory_pools(profile.cc)))
        if shared := shared_memory(profile.cc):
            fields.update(shared_block=shared.block, shared_multiprocessor=shared.multiprocessor)
            fields.update(threads=shared.threads, blocks=shared.blocks)
    if profile.card:
        maker = "" if profile.card.startswith(_NAMED_WITHOUT_MAKER) else "NVIDIA "
        fields.update(card=profile.card, device_name=maker + profile.card)
        if count := multiprocessors(variant_of(profile.card, profile.name)):
            fields["multiprocessors"] = count
    if profile.memory and profile.cc:
        driver, context = allowance(profile.memory, profile.cc, profile.card)
        fields.update(memory=profile.memory, driver_memory=driver, context_memory=context)
    return ";".join(f"{name}={value}" for name, value in fields.items())


def floors_variable(cc: Capability) -> str:
    """A line for each floor that the card is below."""
    rows = (
        (
            floor.subject,
            *floor.numbers,
            NoteKind[floor.outcome.upper()].value,
            floor.status,
            floor.library,
            floor.reason,
        )
        for floor in floors_above(cc)
    )
    return "\n".join("|".join(map(str, row)) for row in rows)


def from_variable(text: str) -> Profile:
    try:
        fields = dict(field.split("=", 1) for field in text.split(";"))
        return Profile(
            name=fields["name"],
            cc=Capability.parse(fields["cc"]) if "cc" in fields else None,
            prefetch=fields["prefetch"] == "1",
            card=fields.get("card"),
            memory=int(fields["memory"]) if "memory" in fields else None,
            simulated="simulated" in fields,
        )
    except (KeyError, ValueError):
        raise ValueError(
            f"{PROFILE_VARIABLE}={text} was not set by gpumatrix, so its library is not preloaded; "
            "use --gpumatrix-emulate"
        ) from None


def forbids_managed_memory(environment: Mapping[str, str] = os.environ) -> bool:
    return environment.get("GPUMATRIX_NO_MANAGED_MEMORY", "").lower() not in ("", "0", "false", "no")
