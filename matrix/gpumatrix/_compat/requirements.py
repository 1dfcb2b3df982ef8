"""What a chosen stack needs of the machine, in words."""

from __future__ import annotations

from collections.abc import Iterator

from packaging.version import Version

from pytest_gpumatrix._core.facts import first_server_cuda, last_driver

from .choice import Choice
from .needs import Needs
from .releases import find_release

#: Every distribution since CentOS 7 has it.
_ANY_GLIBC = Version("2.17")


def requirement_notes(needs: Needs, choice: Choice) -> Iterator[str]:
    if choice.torch and needs.python is None:
        libraries = [r for name, version in choice.packages.items() if (r := find_release(name, version))]
        pythons = [p for p in choice.torch.pythons if all(release.runs_on(p) for release in libraries)]
        yield f"It needs Python {pythons[0]} to {pythons[-1]}; --python advises for another."
    floor = needs.driver_floor(choice.cuda)
    if floor and needs.driver is None and not any(card.cc.is_tegra for card in needs.cards):
        yield f"It needs {floor}, for CUDA {choice.cuda}; --driver advises for an older one."
    elif needs.driver and floor.met_by(needs.driver) is None:
        yield f"It needs {floor}, so driver {needs.driver} may be too old."
    jetpacks = filter(None, (first_server_cuda(card.cc) for card in needs.cards))
    if choice.torch and (first := max(jetpacks, default=None)):
        yield (
            f"It needs a JetPack release with CUDA {first} or newer. An older one takes NVIDIA's own "
            "torch builds."
        )
    if choice.torch and needs.glibc is None and Version(choice.torch.glibc or "0") > _ANY_GLIBC:
        yield f"It needs glibc {choice.torch.glibc} or newer."
    for card in needs.cards:
        if (last := last_driver(card.cc)) and not (needs.driver and needs.driver.major > last):
            yield f"Driver branch {last} is the last for {card.name}: do not update past it."


def cmake_flags(needs: Needs) -> str:
    """What builds llama-cpp-python for the cards."""
    listed = ";".join(f"{cc.major}{cc.minor}" for cc in sorted({card.cc for card in needs.cards}))
    return f'CMAKE_ARGS="-DGGML_CUDA=on -DCMAKE_CUDA_ARCHITECTURES={listed}"'
