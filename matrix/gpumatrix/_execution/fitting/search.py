"""Searches among settings by running them: for the smallest change that fits, and for the largest size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .runs import Run
from .settings import MOST_TOKENS, Model, Settings

Running = Callable[[Settings], Run]
_Change = dict[str, Any]

SHORTEST = 128
LENGTH_STEP = 64
#: An optimizer with less of the memory than this is not worth changing.
_WORTH_A_RUN = 0.01


def smallest_change(too_large: Run, half_type: str, run: Running) -> Run | None:
    """Adds changes until the model fits, the cheapest first, and then takes back each that is not needed.

    A tight fit may fail on the real card, so it is given only where no change leaves room.
    """
    asked, made, tight = too_large.settings, list[_Change](), None
    for sizes in _changes(too_large, half_type):
        for change in sizes:
            tried = run(_changed(asked, [*made, change]))
            if tried.verdict == "fits":
                return _without_needless(asked, made, change, tried, run)
            if tried.fits:
                tight = tight or tried
            elif not tried.ran_out:  # the card cannot do this at all
                break
        else:
            made += sizes[-1:]
    return tight


def _changes(too_large: Run, half_type: str) -> Iterator[list[_Change]]:
    """Those that leave the result of training as it was come first. Each is a list, mildest first."""
    asked, parts = too_large.settings, too_large.parts
    if asked.trains and not asked.checkpointing:
        yield [{"checkpointing": True}]
    if asked.dtype == "fp32":
        yield [{"dtype": half_type}]
    matters = not parts or parts["optimizer"] >= _WORTH_A_RUN * sum(parts.values())
    if asked.trains and asked.optimizer in ("adamw", "adamw_torch_fused") and matters:
        yield [{"optimizer": "adamw_8bit"}]
    yield [{"batch": batch} for batch in _halves(asked.batch, 1)]
    if asked.has_adapters:
        yield [{"rank": rank} for rank in _halves(asked.rank, Settings().rank)]
    if asked.method == "full":
        yield [{"method": "lora"}]
    if asked.quantize != "4bit":
        yield [{"quantize": "4bit", "method": "qlora" if asked.trains else "infer"}]
    yield [{"seq": seq} for seq in _halves(asked.seq, SHORTEST)]


def _without_needless(asked: Settings, made: list[_Change], last: _Change, best: Run, run: Running) -> Run:
    for change in reversed(made):
        fewer = [each for each in made if each is not change]
        settings = _changed(asked, [*fewer, last])
        if (tried := best if settings == best.settings else run(settings)).verdict == "fits":
            made, best = fewer, tried
    return best


def _changed(settings: Settings, changes: list[_Change]) -> Settings:
    return replace(settings, **{name: value for change in changes for name, value in change.items()})


def _halves(size: int, least: int) -> Iterator[int]:
    while size > least:
        yield (size := max(size // 2, least))


def most_of(name: str, settings: Settings, model: Model) -> int:
    """The largest `batch` or `seq` that is tried."""
    if name == "batch":
        return MOST_TOKENS // settings.seq
    return min(MOST_TOKENS // settings.batch, model.context or MOST_TOKENS)


def largest(name: str, settings: Settings, most: int, run: Running, *, tight: bool = True) -> Run:
    """The run with the largest `batch` or `seq` that fits; or the smallest run, if none does."""
    step = 1 if name == "batch" else LENGTH_STEP
    sizes = [*range(step, most, step), most]
    # A run that lacks memory ends early, so the search comes from above.
    best, low, high = None, -1, len(sizes)
    place = high - 1
    while high - low > 1:
        tried = run(_changed(settings, [{name: sizes[place]}]))
        if tried.verdict == "fits" or (tight and tried.fits):
            best, low = tried, place
        elif tried.fits or tried.ran_out == "work":
            high = place
        else:  # the size is not the cause
            return run(_changed(settings, [{name: sizes[0]}])) if tried.ran_out else tried
        place = (low + high) // 2 if best else high // 4 if tight else high * 7 // 8
    return best or tried
