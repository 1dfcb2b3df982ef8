"""The answers as text, and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ..._base import one_line
from ..try_command import in_units
from .answer import Answer
from .runs import Run
from .search import SHORTEST
from .settings import Settings

_WIDTH = 50
_MARKS = {"weights": "#", "gradients": "=", "optimizer": "+", "activations": "*", "cache and driver": "-"}
_METHODS = {"infer": "inference", "full": "full training", "lora": "LoRA", "qlora": "QLoRA"}
_QUANTIZED = {"4bit": "4-bit weights (double-quantized NF4)", "8bit": "8-bit weights"}


def as_text(name: str, answers: list[Answer]) -> Iterator[str]:
    for answer in answers:
        fix = f"Fix: {_fix(answer)}" if _fix(answer) else ""
        yield one_line(f"{answer.profile.name}: {answer.run.verdict}. {_reason(answer)} {fix}")
    for answer in answers:
        if model := answer.model:
            yield ""
            size = (
                f"{model.parameters / 1e9:.2f} billion"
                if model.parameters >= 9.995e8
                else f"{model.parameters / 1e6:.3g} million"
            )
            yield one_line(
                f"{name} ({model.architecture}, {size} parameters), simulated as {answer.profile.name}"
            )
            yield from (f"  {line}" for line in _bar(answer.run, answer.profile.memory or 0))
            yield f"  Settings: {settings_words(answer.run.settings)}."
            yield one_line(f"Versions: {', '.join(map(' '.join, answer.packages.items()))}.").join(("  ", ""))


def as_json(answer: Answer) -> dict[str, Any]:
    profile, run, change = answer.profile, answer.run, answer.change
    assert profile.cc
    return {
        "gpu": {"name": profile.card or profile.name, "cc": str(profile.cc), "arch": profile.cc.arch},
        "profile": profile.name,
        **_figures(run),
        "reason": _reason(answer),
        "fix": _fix(answer),
        "memory": profile.memory,
        "packages": answer.packages,
        "model": answer.model and asdict(answer.model),
        "max": {name: getattr(run.settings, name)} if (name := answer.maximized) and run.fits else None,
        "change": change and {"options": change.settings.options_against(run.settings), **_figures(change)},
    }


def settings_words(settings: Settings) -> str:
    method = _METHODS[settings.method] + (
        f" of rank {settings.rank} on all linear layers" if settings.has_adapters else ""
    )
    weights = _QUANTIZED.get(settings.quantize or "", f"{settings.weights} weights")
    generated = f" with the last {settings.generated} generated" if settings.generated else ""
    words = [
        method,
        weights,
        f"computing in {settings.dtype}",
        f"batch {settings.batch}",
        f"length {settings.seq}{generated}",
    ]
    if settings.trains:
        words += [
            f"optimizer {settings.optimizer}",
            f"{'with' if settings.checkpointing else 'no'} checkpointing",
        ]
    return ", ".join(words)


def _figures(run: Run) -> dict[str, Any]:
    return {
        "verdict": run.verdict,
        "settings": run.settings.as_json(),
        "allocated": run.allocated,
        "peak_memory": run.peak_memory,
        "parts": run.parts,
    }


def _reason(answer: Answer) -> str:
    run, memory = answer.run, in_units(answer.profile.memory or 0)
    if run.ran_out:
        doing = "loading" if run.ran_out == "load" else "training" if run.settings.trains else "running"
        need = f" Given room, it takes {in_units(run.peak_memory)}." if run.peak_memory else ""
        even = f", even with {_maximized(answer, '')}" if answer.maximized else ""
        return f"The card's {memory} ran out while {doing} the model{even}.{need}"
    if not run.fits:
        return run.reason
    sentences = [f"It takes {in_units(run.peak_memory or 0)} of {memory}."]
    if answer.maximized:
        limit = ", which is the most that can be tried with this model" if answer.is_at_limit else ""
        sentences.insert(0, f"The largest {_maximized(answer, ' is')}{limit}.")
    if run.verdict == "tight":
        sentences.append(
            run.reason or "That is so close that the real card may run out, above all if it drives a screen."
        )
    if answer.model and answer.model.context and run.settings.seq > answer.model.context:
        sentences.append(f"The model was made for {answer.model.context} tokens at most.")
    if answer.model and answer.model.takes_more:
        sentences.append("That is for text alone; images and sound take more.")
    if run.settings.optimizer.startswith("paged"):
        sentences.append("The optimizer's paged state is not counted, and needs room in the machine's RAM.")
    return " ".join(sentences)


def _maximized(answer: Answer, verb: str) -> str:
    settings = answer.run.settings
    return f"batch{verb} {settings.batch}" if answer.maximized == "batch" else f"length{verb} {settings.seq}"


def _fix(answer: Answer) -> str:
    run, change = answer.run, answer.change
    if change:
        options = " ".join(change.settings.options_against(run.settings))
        fits = "fits tightly" if change.verdict == "tight" else "fits with room" if run.fits else "fits"
        return f"With {options} it {fits}, and takes {in_units(change.peak_memory or 0)}."
    if run.ran_out:
        return (
            "Take a smaller model or a larger card. None of the usual changes made it fit, "
            f"down to batch 1 and length {min(SHORTEST, run.settings.seq)}."
        )
    return run.fix


def _bar(run: Run, memory: int) -> Iterator[str]:
    """`|` stands where the card's memory ends."""
    if run.peak_memory is None or run.allocated is None:
        return
    parts = {**run.parts, "cache and driver": run.peak_memory - run.allocated}
    cell, bar, end = max(memory, run.peak_memory) / _WIDTH, "", 0
    for name, size in parts.items():
        end += size
        bar = bar.ljust(round(end / cell), _MARKS[name])
    edge = round(memory / cell)
    yield f"[{bar.ljust(_WIDTH)[:edge]}|{bar[edge:]} {in_units(run.peak_memory)} of {in_units(memory)}"
    yield "  ".join(f"{_MARKS[name]} {name} {in_units(size)}" for name, size in parts.items() if size)
