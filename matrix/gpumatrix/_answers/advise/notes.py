"""What to know beside an install line."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from pytest_gpumatrix._core.facts import toolkit_range

from ..._compat import (
    COMPANIONS,
    FEATURES,
    Choice,
    Needs,
    cmake_flags,
    fits,
    install_line,
    is_confirmed,
    lacking_parts,
    matching_companion,
    missing_features,
    requirement_notes,
    torch_builds,
)
from ..._table import in_words


def notes(needs: Needs, choice: Choice) -> tuple[str, ...]:
    kinds = (_unconfirmed, requirement_notes, _platform, _other_torch, _companion_notes, _building)
    return tuple(note for kind in kinds for note in kind(needs, choice))


def _unconfirmed(needs: Needs, choice: Choice) -> Iterator[str]:
    if choice.torch is None:
        return
    doubt = "is known only from PyTorch's build settings, and may not have been published"
    if not is_confirmed(choice.torch):
        yield f"torch {choice.packages['torch']} {doubt}; no confirmed build fits."
        return
    if "torch" in needs.installed and fits(needs.installed["torch"], f"<={choice.torch.version}"):
        return  # the smallest change was asked for, and it gives up no release
    newest = next((build for build in torch_builds(needs) if not is_confirmed(build)), None)
    if newest and Version(newest.version) > Version(choice.torch.version):
        yield f"The newer torch {newest.version}+{newest.index} {doubt}."


def _platform(needs: Needs, choice: Choice) -> Iterator[str]:
    if needs.environment and needs.environment.is_elsewhere:
        yield (
            "That environment is for another platform. This is about the same versions, installed on "
            f"{needs.os} for {needs.processor}."
        )
    if not needs.is_known_to(choice.cuda):
        yield f"CUDA {choice.cuda} predates the card, so whatever torch compiles as it runs will fail."
    if choice.torch and needs.processor == "aarch64":
        yield "These are the builds for Arm (aarch64)."


def _other_torch(needs: Needs, choice: Choice) -> Iterator[str]:
    """A feature that this torch lacks, and another has."""
    without_code = (part for part in lacking_parts(choice.torch, needs) if part.fit.binary)
    lost = {feature for part in without_code for feature in part.library.serves}
    for feature in sorted(lost & {*FEATURES} - {*needs.features}):
        wanting = replace(needs, features=(feature,))
        best = next(iter(torch_builds(wanting)), None)
        if best and not missing_features(best, wanting):
            yield (
                f"torch {best.version} still supports {in_words([feature])} with this card; "
                f"--feature {feature} advises it."
            )


def _companion_notes(needs: Needs, choice: Choice) -> Iterator[str]:
    if needs.environment is None:
        return
    torch = choice.packages["torch"]
    for name, pin in needs.environment.torch_pins.items():
        if name not in COMPANIONS and not fits(torch, f"=={pin}"):
            yield f"{name} {needs.installed[name]} needs torch {pin}: take its release for torch {torch}."
    absent = {}
    for name in [name for name in COMPANIONS if name not in choice.packages]:
        if name in needs.environment.packages:
            yield f"No known {name} goes with this torch: uninstall it."
        elif match := matching_companion(name, needs, choice.packages["torch"], choice.cuda):
            absent[name] = match
    if absent:
        yield f"If you add {' or '.join(absent)}, use: {install_line(absent, needs.os, needs.environment)}"


def _building(needs: Needs, choice: Choice) -> Iterator[str]:
    """For the features that are compiled on the machine."""
    ranges = [toolkits for card in needs.cards if (toolkits := toolkit_range(card.cc))]
    if not ranges:
        return
    last = min((toolkits.last for toolkits in ranges if toolkits.last), default=None)
    nvcc = f"nvcc {max(toolkits.first for toolkits in ranges)} " + (f"to {last}" if last else "or newer")
    capabilities = sorted({card.cc for card in needs.cards})
    if {"nvcc", "torch-extension"} & {*needs.features}:
        listed = ";".join(map(str, capabilities))
        yield f'The card needs {nvcc}; extensions need {choice.cuda} and TORCH_CUDA_ARCH_LIST="{listed}".'
    if any(feature.startswith("llama-cpp") for feature in needs.features):
        yield (
            f"The line leaves out llama-cpp-python, which is compiled here: install it with {nvcc} and "
            f"{cmake_flags(needs)}."
        )
