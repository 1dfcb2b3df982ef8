"""Card names, as people type them and drivers print them, and the capability of each."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from ..capability import CAPABILITIES, TYPICAL, Capability
from ..data_files import load_data

_LONGEST_NAME = 200
_SPELLINGS = load_data("card_spellings")
_STEPS = {
    stage: [("|".join(step["patterns"]), step["by"]) for step in _SPELLINGS[stage]]
    for stage in ("to_name", "to_words", "to_model")
}
_LABELS = "|".join([*_SPELLINGS["labels"]["patterns"], *TYPICAL])
_REFUSALS = [("|".join(each["patterns"]), each["why"]) for each in _SPELLINGS["refusals"]]
_TOO_OLD = _REFUSALS[-1][1]
_KEPLER, _PASCAL = Capability(3, 0), Capability(6, 0)


class GpuModel(NamedTuple):
    name: str
    cc: Capability


class _Spelling(NamedTuple):
    model: str  # `1080ti`, `p40`
    labels: frozenset[str]


class _Reading(NamedTuple):
    """A model's number means this card if the labels beside it hold all of `needed`, and only `allowed`."""

    card: GpuModel
    allowed: frozenset[str]
    needed: frozenset[str] = frozenset()

    def takes(self, labels: frozenset[str]) -> bool:
        return self.needed <= labels <= self.allowed


def all_models() -> tuple[GpuModel, ...]:
    """Every card since Kepler, oldest capability first."""
    return tuple(card for card in _cards() if card.cc >= _KEPLER)


def resolve_gpu(text: str) -> GpuModel:
    """A card's name, `6.1`, `sm_61` or `pascal`. Raises ValueError with the candidates or near matches."""
    if len(text) > _LONGEST_NAME:
        raise ValueError(f"a GPU's name has at most {_LONGEST_NAME} characters")
    typed = _after("to_name", unicodedata.normalize("NFKC", text.replace("\u2122", "")).lower())
    if card := _whole_names().get(typed):
        return card
    spelling = _spell(typed)
    cards = [each.card for each in _readings().get(spelling.model, ()) if each.takes(spelling.labels)]
    if not cards:
        raise ValueError(_why_unknown(text, typed, spelling))
    if len({card.cc for card in cards}) > 1:
        choices = _listed({*cards, *(card for card in _relatives(spelling) if _fits(card, spelling))})
        raise ValueError(f"{text!r} is ambiguous; it may be {choices}. Give the full name or the capability")
    if cards[0].cc < _KEPLER:
        raise ValueError(f"{cards[0].name} {_TOO_OLD}")
    return cards[0]


def processor_of(card: GpuModel) -> str:
    """`aarch64` for a GPU that shares its module with an Arm processor, and `x86_64` for any other."""
    on_arm = _on_arm()
    return (
        "aarch64" if card.cc.is_tegra or str(card.cc) in on_arm or card.name.startswith(on_arm) else "x86_64"
    )


def name_table() -> dict[str, Any]:
    """The tables in which `resolve_gpu` looks a name up, as JSON data, for the site's search."""
    cards = list(dict.fromkeys([*_cards(), *_whole_names().values()]))
    number = {card: position for position, card in enumerate(cards)}
    kinds: dict[tuple[frozenset[str], frozenset[str]], int] = {}
    readings = {
        model: [[number[each.card], kinds.setdefault(each[1:], len(kinds))] for each in own]
        for model, own in _readings().items()
    }
    return {
        "steps": _STEPS,
        "labels": _LABELS,
        "refusals": _REFUSALS,
        "cards": [[card.name, str(card.cc), *([_TOO_OLD] if card.cc < _KEPLER else [])] for card in cards],
        "firstCapability": len(_cards()),  # from there on, each stands for any card of a capability
        "wholeNames": {name: number[card] for name, card in _whole_names().items()},
        "readings": readings,
        "kinds": [list(map(sorted, kind)) for kind in kinds],
    }


def _after(stage: str, text: str) -> str:
    for pattern, replacement in _compiled(stage):
        text = pattern.sub(replacement, text)
    return text


@cache
def _compiled(stage: str) -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern, re.ASCII), replacement) for pattern, replacement in _STEPS[stage]]


def _spell(name: str) -> _Spelling:
    words = _after("to_words", name.lower())
    return _Spelling(_after("to_model", re.sub(_LABELS, " ", words)), frozenset(re.findall(_LABELS, words)))


@cache
def _whole_names() -> dict[str, GpuModel]:
    """Capabilities, architectures, and `NVIDIA TITAN X`, which names one card only with its maker."""
    capabilities = {name: cc for cc in CAPABILITIES for name in (str(cc), cc.sm)} | TYPICAL
    names = {name: GpuModel(f"{cc.arch.title()} {cc}", cc) for name, cc in capabilities.items()}
    return names | {name: card for name, card in _other_names().items() if name.startswith("nvidia")}


@cache
def _readings() -> dict[str, list[_Reading]]:
    """What each model's number may mean. Of cards that are alike, the shortest name comes first."""
    found: dict[str, list[_Reading]] = {}
    laptops = {own.model for own in _cards().values() if "laptop" in own.labels}
    for card, (model, labels) in sorted(_cards().items(), key=lambda entry: len(entry[0].name)):
        has_a_twin = model in laptops and "laptop" not in labels
        for each in _readings_of(card):
            own = each._replace(allowed=each.allowed - {"laptop"}) if has_a_twin else each
            found.setdefault(model, []).append(own)
            # Before Pascal, the laptop part had an M and often another chip.
            if model.endswith("m") and card.cc < _PASCAL and model[:-1] not in laptops:
                found.setdefault(model[:-1], []).append(each._replace(needed=each.needed | {"laptop"}))
    others = {name: card for name, card in _other_names().items() if name not in _whole_names()}
    return found | {_spell(name).model: _readings_of(card) for name, card in others.items()}


def _readings_of(card: GpuModel) -> list[_Reading]:
    """By the labels that people give the card."""
    model, own = _cards()[card]
    allowed = own | {"laptop", card.cc.arch}
    if not own - {"tesla"}:
        allowed |= {"tesla", "grid"}  # `Tesla A100`, `GRID T4-16Q`
    if "geforce" in own and not own & {"gt", "gtx", "rtx"}:
        allowed |= {"gt", "gtx"}  # `GT 940M`
    more: set[str] = set()
    needed: set[str] = set()  # where another card has those labels as its own
    if "rtx" in own and (model.startswith("a") or "ada" in own):
        more, needed = {"quadro"}, set() if model.startswith("a") else {"ada"}  # `Quadro A6000`
    if card.name.startswith("TITAN"):
        more = {"geforce"} if "rtx" in own else {"geforce", "gtx"}  # `GTX Titan Xp`
        needed = {"pascal"} if model == "titanx" else set()
    return [*([_Reading(card, allowed)] if needed else []), _Reading(card, allowed | more, frozenset(needed))]


def _fits(card: GpuModel, spelling: _Spelling) -> bool:
    return any(each.takes(spelling.labels) for each in _readings_of(card))


def _why_unknown(text: str, typed: str, spelling: _Spelling) -> str:
    for pattern, why in _REFUSALS:
        if re.search(pattern, typed, re.ASCII):
            return f"{text!r} {why}"
    with suppress(ValueError):
        cc = Capability.parse(typed)
        return f"no known GPU has capability {cc}; choose from {', '.join(map(str, CAPABILITIES))}"
    near = _relatives(spelling) or _near_matches(spelling)
    hint = f"near matches: {_listed(near)}. Give" if near else "give"
    return f"unknown GPU {text!r}; {hint} the name that nvidia-smi prints, or a capability (6.1)"


def _relatives(spelling: _Spelling) -> list[GpuModel]:
    """`6000` brings the K6000 and the A6000, `titan` every Titan, `GTX 3060` the RTX 3060."""
    if len(spelling.model) < 3:
        return []
    family = re.compile(rf"[a-z]?{re.escape(spelling.model)}[a-z]*")
    return [card for card in all_models() if family.fullmatch(_cards()[card].model)]


def _near_matches(spelling: _Spelling) -> list[GpuModel]:
    labelled = [card for card in all_models() if spelling.labels and _fits(card, spelling)]
    by_model = {_cards()[card].model: card for card in reversed(labelled or all_models())}
    if labelled and not spelling.model:
        return labelled[-8:]
    near = difflib.get_close_matches(spelling.model, by_model, n=5, cutoff=0.6)
    return [by_model[model] for model in near]


def _listed(cards: Iterable[GpuModel]) -> str:
    return ", ".join(f"{card.name} ({card.cc})" for card in sorted(cards, key=lambda c: (c.cc, c.name)))


@cache
def _cards() -> dict[GpuModel, _Spelling]:
    """Also holds the Fermi cards whose names could be taken for later ones."""
    return {
        GpuModel(name, Capability.parse(group["cc"])): _spell(name)
        for group in load_data("cards")["cards"]
        for name in group["names"]
    }


@cache
def _other_names() -> dict[str, GpuModel]:
    by_name = {card.name: card for card in _cards()}
    return {other.lower(): by_name[name] for other, name in load_data("cards")["other_names"].items()}


@cache
def _on_arm() -> tuple[str, ...]:
    """The beginnings of names, and the capabilities that only such cards have."""
    return tuple(load_data("cards")["on_arm"])
