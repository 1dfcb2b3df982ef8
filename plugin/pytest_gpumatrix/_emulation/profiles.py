"""Profiles by name, and which machines can take them on."""

from __future__ import annotations

import re

from .._core import ARCHITECTURES, CAPABILITIES, TYPICAL, Capability, can_prefetch, unknown
from .._core.hardware import PROFILE_VARIABLE, Machine, Profile

#: What `all` means.
NAMED = ("maxwell", "pascal", "volta", "turing", "ampere", "no-prefetch")


def parse_profile(text: str) -> Profile:
    """Takes a profile's name, a capability or a card's name. Raises ValueError with a hint."""
    name = text.strip().lower()
    if re.fullmatch(r"no[-_ ]?prefetch", name):
        return Profile("no-prefetch", None, prefetch=False)
    cc = TYPICAL.get(name) or _capability(text)
    prefetch = bool(can_prefetch(cc, "linux"))
    return Profile(cc.arch if TYPICAL[cc.arch] == cc else cc.sm, cc, prefetch)


def _capability(text: str) -> Capability:
    from .._core.facts import resolve_gpu

    try:
        cc = resolve_gpu(text).cc
    except ValueError as error:
        if re.search(r"\d|titan", text.lower()):
            raise ValueError(f"cannot emulate {text!r}: {error}") from None
        raise ValueError(unknown("profile", text, dict.fromkeys([*NAMED, *ARCHITECTURES]))) from None
    if cc not in CAPABILITIES:
        raise ValueError(f"cannot emulate {text!r}: no known GPU has compute capability {cc}")
    return cc


def refusal(profile: Profile, machine: Machine) -> str | None:
    """Why this machine cannot run under the profile, if it cannot."""
    if not machine.gpus:
        return f"emulating {profile.name} needs a real GPU to run on; found {machine.hardware}"
    if machine.os not in ("linux", "wsl"):
        return f"emulating {profile.name} needs Linux or WSL, where a library can be preloaded"
    if profile.cc and all(card.cc < profile.cc for card in machine.gpus):
        return (
            f"cannot emulate {profile.name} ({profile.cc}), which is newer than the real GPU: "
            f"{machine.hardware}"
        )
    return None


def to_variable(profile: Profile) -> str:
    """As preload.c and startup/sitecustomize.py read it. Capability 0.0 keeps the card's own."""
    return f"{profile.name}:{profile.cc or '0.0'}:{profile.prefetch:d}"


def from_variable(text: str) -> Profile:
    found = re.fullmatch(r"([\w-]+):(\d+\.\d):([01])", text)
    if not found:
        raise ValueError(f"{PROFILE_VARIABLE}={text} was not set by gpumatrix; use --gpumatrix-emulate")
    return Profile(found[1], None if found[2] == "0.0" else Capability.parse(found[2]), found[3] == "1")
