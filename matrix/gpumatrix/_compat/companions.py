"""The torchvision and torchaudio that go with a torch, and the labels that pin a build."""

from __future__ import annotations

from packaging.version import Version

from pytest_gpumatrix._core.facts import parse_version

from .catalogue import builds
from .needs import Needs
from .releases import COMPANIONS, companion_fits, demands, fits, releases


def matching_companion(name: str, needs: Needs, torch: str, cuda: str) -> str | None:
    """The torchvision or torchaudio for that torch, with the label of its index."""
    label = torch.partition("+")[2] or "pypi"
    options = [
        (
            build.cuda == cuda,
            Version(release.version),
            build.index == label,
            build.index == "pypi",
            build.index,
        )
        for release in releases()[name]
        if fits(torch, release.requires["torch"])
        for build in builds("torch", needs.processor)
        if build.os == needs.platform and build.version.startswith(f"{release.built_with}.")
        if companion_fits(name, release.version, build.cuda, cuda)
    ]
    if not options:
        return None
    _, version, *_, index = max(options)
    return pin(name, str(version), index, cuda, needs)


def pin(name: str, version: str, index: str, cuda: str, needs: Needs) -> str:
    """pip takes any installed build of 2.7.1 for `==2.7.1`, so only a label replaces one build by another."""
    if index != "pypi":
        return f"{version}+{index}"
    replaces_same = name in needs.installed and parse_version(needs.installed[name]) == Version(version)
    return f"{version}+cu{cuda.replace('.', '')}" if replaces_same else version


def companions(needs: Needs, torch: str, cuda: str, *, keeps_torch: bool) -> dict[str, str]:
    """The version for each that is installed. One that has no match is left out, and the advice says so."""
    found = {}
    for name in COMPANIONS:
        if not needs.environment or not (package := needs.environment.packages.get(name)):
            continue
        wanted = demands(name, package.version, needs.os).get("torch", "")
        if keeps_torch:
            suits = companion_fits(name, package.version, package.cuda, cuda)
        else:  # it has kernels of its own, for the cards of the torch build that is being replaced
            suits = bool(wanted) and package.cuda == cuda
        if suits and fits(torch, wanted):
            found[name] = package.version
        elif match := matching_companion(name, needs, torch, cuda):
            found[name] = match
    return found
