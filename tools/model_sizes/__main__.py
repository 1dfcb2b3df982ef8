"""Runs `fit` for common models on the cards of each capability, and writes what each model needs."""

from __future__ import annotations

import argparse
import json
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from gpumatrix._base import replace_file
from gpumatrix._compat import MODEL_SIZES_FILE, room_of
from gpumatrix._execution import fitting
from gpumatrix._execution.stacks import Environment
from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import all_models, processor_of, sold_sizes
from pytest_gpumatrix._core.hardware import Profile
from pytest_gpumatrix._emulation import parse_profile
from pytest_gpumatrix._simulation import as_simulated

from .models import MODELS

_SMALLEST = list(MODELS)[:1]
#: By feature: its settings, and the models to try.
_FEATURES = {
    "4bit-inference": (fitting.Settings("infer", "4bit", seq=2048), list(MODELS)),
    "qlora-training": (fitting.Settings("qlora", "4bit", seq=512, checkpointing=True), list(MODELS)),
    "int8-inference": (fitting.Settings("infer", "8bit", seq=2048), _SMALLEST),
    "int8-training": (fitting.Settings("lora", "8bit", seq=512, checkpointing=True), _SMALLEST),
}
_FIRST_WITH_FOUR_BITS = Capability(5, 0)


def _room(profile: Profile) -> int:
    assert profile.memory and profile.cc
    return room_of(profile.memory, profile.cc, profile.card)


def _cards() -> dict[Capability, list[Profile]]:
    """One card for each amount of room, least first. Those built into Arm boards have other stacks."""
    by_room: dict[Capability, dict[int, Profile]] = defaultdict(dict)
    for card in all_models():
        for size in sold_sizes(card.name) if processor_of(card) == "x86_64" else ():
            profile = as_simulated(parse_profile(card.name, f"{size}GB"))
            by_room[card.cc].setdefault(_room(profile), profile)
    return {
        cc: [cards[room] for room in sorted(cards)]
        for cc, cards in sorted(by_room.items())
        if cc >= _FIRST_WITH_FOUR_BITS
    }


def _run(model: str, settings: fitting.Settings, card: Profile, environment: Environment) -> fitting.Run:
    assert card.cc
    with closing(fitting.Runner(fitting.ModelConfig(model, MODELS[model]), card, environment)) as runner:
        run = runner.run(settings.completed(runner.describe(settings), card.cc))
    print(
        f"{model}, {settings.method} in {settings.quantize}, {card.name}: {run.verdict} {run.reason}",
        flush=True,
    )
    if run.verdict == "unknown" and model not in _SMALLEST:  # or else the feature has no entry
        raise SystemExit("The table would have a gap, so it stays as it was.")
    return run


def _need(model: str, feature: str, cards: list[Profile], environment: Environment) -> dict[str, int] | None:
    """`room` is the least in which the model ran, and `peak` what it takes of more. None if it fits no card.

    Short of room, torch gives up its cache, so each card between the two figures of torch needs a run.
    """
    settings = _FEATURES[feature][0]
    roomy = _run(model, settings, cards[-1], environment)
    if not roomy.fits:
        return None
    assert roomy.peak_memory and roomy.allocated and cards[-1].memory
    peak = room = roomy.peak_memory - (cards[-1].memory - _room(cards[-1]))
    doubtful = [card for card in cards if roomy.allocated <= _room(card) < peak]
    while doubtful:
        middle = len(doubtful) // 2
        if _run(model, settings, doubtful[middle], environment).fits:
            room, doubtful = _room(doubtful[middle]), doubtful[:middle]
        else:
            doubtful = doubtful[middle + 1 :]
    return {"room": room, "peak": peak}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.model_sizes", description=__doc__)
    parser.add_argument("capabilities", nargs="*", type=Capability.parse, help="renew only these")
    parser.add_argument("--python", help="an environment that has the checked stack's versions")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    cards = {cc: own for cc, own in _cards().items() if cc in (options.capabilities or [cc])}
    own = options.python and fitting.own_environment(options.python)
    environments = {cc: own or fitting.checked_environment(cards[cc][-1]) for cc in cards}
    jobs = [
        (cc, feature, model) for cc in cards for feature, (_, models) in _FEATURES.items() for model in models
    ]
    with ThreadPoolExecutor(options.jobs) as pool:
        needs = pool.map(lambda job: _need(job[2], job[1], cards[job[0]], environments[job[0]]), jobs)
        found: dict[str, Any] = {
            str(cc): {"packages": fitting.packages_of(environments[cc]), "needs": defaultdict(dict)}
            for cc in cards
        }
        for (cc, feature, model), need in zip(jobs, needs):
            if need:
                found[str(cc)]["needs"][feature][model] = need
    earlier = json.loads(MODEL_SIZES_FILE.read_bytes())["capabilities"]
    table = {
        "features": {
            feature: {
                "options": settings.options_against(fitting.Settings()),
                "seq": settings.seq,
                "models": models,
            }
            for feature, (settings, models) in _FEATURES.items()
        },
        "capabilities": dict(sorted((earlier | found).items(), key=lambda item: Capability.parse(item[0]))),
    }
    replace_file(MODEL_SIZES_FILE, json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    main()
