"""Profiles by name, and which machines can take them on."""

from __future__ import annotations

import re

from .._core import ARCHITECTURES, TYPICAL, Capability, can_prefetch, unknown
from .._core.facts import GpuModel, all_models, resolve_gpu, sold_sizes, total_memory, variant_of
from .._core.hardware import Machine, Profile

#: What `all` means.
NAMED = ("maxwell", "pascal", "volta", "turing", "ampere", "ada", "no-prefetch")

_NO_PREFETCH = re.compile(r"(?:^|\+)\s*no[-_ ]?prefetch$", re.IGNORECASE)
_SIZE = re.compile(r"(?<![\w.])(\d{1,6}(?:\.\d{1,10})?) ?(gi?b?|go|mi?b)\b", re.IGNORECASE)
_MIG_SLICE = re.compile(r"\bmig \d+g\.", re.IGNORECASE)  # `MIG 1g.10gb` has 10 GB
_LEAST_GIBIBYTES, _MOST_GIBIBYTES = 0.5, 4096


def parse_profile(text: str, memory: str | None = None, prefetch: bool = True) -> Profile:
    """Takes an architecture, a capability or a card, perhaps with a size and `+no-prefetch`.

    `memory` is a size such as `6GB`, and overrides one in the text. The profile's name parses to the
    same profile. Raises ValueError with a hint.
    """
    text, switched_off = _NO_PREFETCH.subn("", text.strip())
    if switched_off and not text:
        if memory is not None:
            raise ValueError("a memory size needs a card or an architecture, such as 'pascal+no-prefetch'")
        return Profile("no-prefetch", None, prefetch=False)

    model = _model(text)
    card = model.name if model in all_models() else None
    sizes = sold_sizes(card) if card else ()
    size = _parse_size(memory) if memory is not None else _size_in(text) or next(iter(sizes), None)

    name = (
        variant_of(card, text)
        if card
        else (model.cc.arch if TYPICAL[model.cc.arch] == model.cc else model.cc.sm)
    )
    if size and sizes != (size,):
        name += f" {size:.10g}GB"
    prefetches = bool(can_prefetch(model.cc, "linux"))
    if prefetches and (switched_off or not prefetch):
        name, prefetches = f"{name}+no-prefetch", False
    return Profile(name, model.cc, prefetches, card, total_memory(card, size) if size else None)


def is_newer(profile: Profile, machine: Machine) -> bool:
    """No real card can run the profile's code, so a run can show an obstacle but never `works`."""
    cc: Capability | None = profile.cc
    return cc is not None and all(card.cc < cc for card in machine.gpus)


def refusal(profile: Profile, machine: Machine, allow_newer: bool = False) -> str | None:
    """Why this machine cannot run under the profile, if it cannot."""
    if not machine.gpus:
        return f"emulating {profile.name} needs a real GPU to run on; found {machine.hardware}"
    if machine.os not in ("linux", "wsl"):
        return f"emulating {profile.name} needs Linux or WSL, where a library can be preloaded"
    if is_newer(profile, machine) and not allow_newer:
        return (
            f"cannot emulate {profile.name} ({profile.cc}), which is newer than the real GPU: "
            f"{machine.hardware}"
        )
    return None


def _model(text: str) -> GpuModel:
    name = _SIZE.sub(" ", text).strip() if not _MIG_SLICE.search(text) else text
    try:
        return resolve_gpu(name)
    except ValueError as error:
        if re.search(r"\d|titan", name.lower()):
            raise ValueError(f"cannot emulate {text!r}: {error}") from None
        raise ValueError(unknown("profile", text, dict.fromkeys([*NAMED, *ARCHITECTURES]))) from None


def _size_in(text: str) -> float | None:
    found = list(_SIZE.finditer(_MIG_SLICE.sub(" ", text.replace("_", " "))))
    return _parse_size(found[-1][0]) if found else None


def _parse_size(text: str) -> float:
    """In GiB. Cards are sold in binary units, whichever way these are spelled."""
    found = _SIZE.fullmatch(text.strip())
    if not found:
        raise ValueError(f"{text!r} is not a memory size with a unit, such as 6GB or 1536MiB")
    size = round(float(found[1]) / (1024 if found[2].lower().startswith("m") else 1), 6)
    if not _LEAST_GIBIBYTES <= size <= _MOST_GIBIBYTES:
        raise ValueError(f"a card's memory must be from 512MiB to {_MOST_GIBIBYTES}GB, not {text!r}")
    return size
