"""What a card's size means for its features: the largest common model, or that not even the smallest fits."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_gpumatrix._core.facts import GpuModel, sold_sizes

from ..._compat import LargestModel, largest_model
from .question import Outlook

#: Those for which a ladder of models was simulated.
_WITH_A_LADDER = ("4bit-inference", "qlora-training")


@dataclass(frozen=True)
class ModelThatFits:
    """The largest, for one feature on one size of a card."""

    card: str
    gibibytes: float
    feature: str
    model: str | None  # None where not even the smallest fits
    is_tight: bool
    words: str
    settings: str
    options: tuple[str, ...]  # of `gpumatrix fit`, for another model with these settings
    packages: dict[str, str]  # what was simulated


def largest_models(cards: Sequence[GpuModel], features: Mapping[str, Outlook]) -> Iterator[ModelThatFits]:
    """Not for a feature that is ruled out whatever the model."""
    wanted = [
        name for name in _WITH_A_LADDER if features[name].outlook != "no" or features[name].is_too_small
    ]
    for card in cards:
        for size in sorted(sold_sizes(card.name)):
            for feature in wanted:
                if found := largest_model(card, size, feature):
                    fit = found.name, found.is_tight, _words(found), _settings(found, feature)
                    yield ModelThatFits(card.name, size, feature, *fit, found.options, found.packages)


def at_its_size(found: Outlook, card: GpuModel, feature: str) -> Outlook:
    """The checks use tiny models, so their passes say nothing about a model that is worth running."""
    small, is_every_size = sizes_too_small(card, feature)
    if found.outlook == "no" or not small or not (model := largest_model(card, small[-1], feature)):
        return found
    sizes = " or ".join(f"{size:g}" for size in small)
    why = f"not even {model.smallest} fits in {sizes} GB, in a simulation with {_settings(model, feature)}."
    if not is_every_size:
        return replace(found, why=f"{found.why} On the smaller card, {why}")
    instead = "a smaller model or shorter texts, which gpumatrix fit can try"
    return Outlook("no", f"A limit of the card: {why}", instead, is_hardware_limit=True, is_too_small=True)


def sizes_too_small(card: GpuModel, feature: str) -> tuple[tuple[float, ...], bool]:
    """Those of its sizes that hold no common model, and whether it has no other."""
    sizes = sorted(sold_sizes(card.name))
    small = [size for size in sizes if (found := largest_model(card, size, feature)) and not found.name]
    return tuple(small), bool(small) and small == sizes


def _words(found: LargestModel) -> str:
    if found.name is None:
        return f"not even {found.smallest}"
    tight = ", with under 5% to spare" if found.is_tight else ""
    return found.name + (tight or (", the largest that was tried" if found.is_largest_tried else ""))


def _settings(found: LargestModel, feature: str) -> str:
    rank = ", rank 16" if feature.endswith("training") else ""
    checkpointing = ", gradient checkpointing" if "--checkpointing" in found.options else ""
    return f"batch 1, {found.seq:,} tokens{rank}{checkpointing}"
