"""Card names, as people type them and drivers print them, and the capability of each."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from ..capability import CAPABILITIES, TYPICAL, Capability
from ..data_files import load_data

_LONGEST_NAME = 200
_SPELLINGS = load_data("card_spellings")
_AROUND, _NOISE, _LAPTOP = (
    re.compile("|".join(_SPELLINGS[key]["patterns"])) for key in ("around", "noise", "laptop")
)
_LABELS = re.compile("|".join([*_SPELLINGS["labels"]["patterns"], *TYPICAL]))
_KEPLER, _PASCAL = Capability(3, 0), Capability(6, 0)


class GpuModel(NamedTuple):
    name: str
    cc: Capability


class _Spelling(NamedTuple):
    model: str  # `1080ti`, `p40`
    labels: frozenset[str]


def all_models() -> tuple[GpuModel, ...]:
    """Every card since Kepler, oldest capability first."""
    return tuple(card for card in _cards() if card.cc >= _KEPLER)


def resolve_gpu(text: str) -> GpuModel:
    """A card's name, `6.1`, `sm_61` or `pascal`. Raises ValueError with the candidates or near matches."""
    if len(text) > _LONGEST_NAME:
        raise ValueError(f"a GPU's name has at most {_LONGEST_NAME} characters")
    typed = " ".join(unicodedata.normalize("NFKC", text.replace("\u2122", "")).lower().split())
    typed = _AROUND.sub("", typed).strip()
    cc = _capability(typed)
    if cc:
        return GpuModel(f"{cc.arch.title()} {cc}", cc)

    spelling = _spell(typed)
    cards = _candidates(typed, spelling)
    if not cards:
        near = _relatives(spelling) or _near_matches(spelling)
        hint = f"near matches: {_listed(near)}. Give" if near else "give"
        raise ValueError(
            f"unknown GPU {text!r}; {hint} the name that nvidia-smi prints, or a capability (6.1)"
        )
    if len({card.cc for card in cards}) > 1:
        choices = _listed({*cards, *(card for card in _relatives(spelling) if _fits(card, spelling))})
        raise ValueError(f"{text!r} is ambiguous; it may be {choices}. Give the full name or the capability")
    card = min(cards, key=lambda card: len(card.name))
    if card.cc < _KEPLER:
        raise ValueError(f"{card.name} is older than Kepler (capability {card.cc}); CUDA 9 dropped it")
    return card


def processor_of(card: GpuModel) -> str:
    """`aarch64` for a GPU that shares its module with an Arm processor, and `x86_64` for any other."""
    on_arm = _on_arm()
    return (
        "aarch64" if card.cc.is_tegra or str(card.cc) in on_arm or card.name.startswith(on_arm) else "x86_64"
    )


def name_table() -> dict[str, Any]:
    """All that `resolve_gpu` goes by, as JSON data, so that the site's search can take the same names."""
    kinds = list(dict.fromkeys(map(_allowed_labels, _cards())))
    patterns = {"around": _AROUND, "noise": _NOISE, "laptop": _LAPTOP, "labels": _LABELS}
    return {
        "patterns": {name: pattern.pattern for name, pattern in patterns.items()},
        "otherNames": _other_names(),
        "allowedLabels": kinds,
        "cards": [[card.name, str(card.cc), kinds.index(_allowed_labels(card))] for card in _cards()],
    }


def _capability(typed: str) -> Capability | None:
    words = re.sub(r"^(?:cc|compute capability)[ =]*| lovelace$", "", typed)
    if words in TYPICAL:
        return TYPICAL[words]
    try:
        cc = Capability.parse(re.sub(r"^sm[ -]", "sm_", words))
    except ValueError:
        return None
    if cc not in CAPABILITIES:
        raise ValueError(f"no known GPU has capability {cc}; choose from {', '.join(map(str, CAPABILITIES))}")
    return cc


def _spell(name: str) -> _Spelling:
    name = name.lower().replace("_", " ")
    bracketed = re.search(r"\[(.+)\]", name)  # lspci prints `GP104 [GeForce GTX 1070]`
    name = _LAPTOP.sub("laptop", _NOISE.sub(" ", bracketed[1] if bracketed else name))
    model = re.sub(r"[\W_]", "", _LABELS.sub(" ", name))
    return _Spelling(re.sub(r"(?<=\d{4})s$", "super", model), frozenset(_LABELS.findall(name)))


def _candidates(typed: str, spelling: _Spelling) -> list[GpuModel]:
    for other, name in _other_names().items():
        # `NVIDIA TITAN X` names one card only with its maker; without, it is how people call two.
        if typed == other or (not other.startswith("nvidia") and _spell(other).model == spelling.model):
            return [card for card in _cards() if card.name == name and _fits(card, spelling)]
    cards = [card for card, own in _cards().items() if own.model == spelling.model and _fits(card, spelling)]
    if "laptop" not in spelling.labels:
        return cards
    # Before Pascal, the laptop part had an M and often another chip.
    with_m = [c for c, own in _cards().items() if own.model == spelling.model + "m" and _fits(c, spelling)]
    named = [card for card in cards if "laptop" in _cards()[card].labels]
    return named or cards + [card for card in with_m if card.cc < _PASCAL]


def _fits(card: GpuModel, spelling: _Spelling) -> bool:
    typed = {"", *spelling.labels}
    return spelling.labels <= {label for label, beside in _allowed_labels(card) if beside in typed}


def _allowed_labels(card: GpuModel) -> tuple[tuple[str, str], ...]:
    """Each label that people give the card, and the label that it needs beside it, if any."""
    model, own = _cards()[card]
    allowed = dict.fromkeys({*own, "laptop", card.cc.arch}, "")
    if not own - {"tesla"}:
        allowed |= {"tesla": "", "grid": ""}  # `Tesla A100`, `GRID T4-16Q`
    if "rtx" in own and (model.startswith("a") or "ada" in own):
        allowed.setdefault("quadro", "" if model.startswith("a") else "ada")  # `Quadro A6000`
    if card.name.startswith("TITAN"):
        for label in ("geforce",) if "rtx" in own else ("geforce", "gtx"):  # `GTX Titan Xp`
            allowed.setdefault(label, "pascal" if model == "titanx" else "")
    if "geforce" in own and not own & {"gt", "gtx", "rtx"}:
        allowed |= {"gt": "", "gtx": ""}  # `GT 940M`
    return tuple(sorted(allowed.items()))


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
def _other_names() -> dict[str, str]:
    return {other.lower(): name for other, name in load_data("cards")["other_names"].items()}


@cache
def _on_arm() -> tuple[str, ...]:
    """The beginnings of names, and the capabilities that only such cards have."""
    return tuple(load_data("cards")["on_arm"])
