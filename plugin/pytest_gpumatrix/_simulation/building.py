"""Builds the simulated card's two libraries, once for each version of their C files."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._core import cache_folder
from .._emulation import SIMULATION_HEADER, EmulationError, Recipe
from .calls import fallbacks

SOURCES = Path(__file__).with_name("card")
_DRIVER = "libcuda.so.1"
_DRIVERS_OTHER_NAMES = ("libcuda.so", "libnvidia-ml.so", "libnvidia-ml.so.1")


class Built(NamedTuple):
    runtime: Path
    driver: Path  # alone in its folder, so that the folder can go on a search path


def built_card() -> Built:
    runtime, driver = _recipe("runtime"), _recipe("driver", f"-Wl,-soname,{_DRIVER}")
    folder = cache_folder() / "simulation"
    paths = (folder / f"libsimulated-{runtime.digest()}.so", folder / driver.digest() / _DRIVER)
    with ThreadPoolExecutor() as pool:
        built = Built(*pool.map(Recipe.built, (runtime, driver), paths))
    for name in _DRIVERS_OTHER_NAMES:
        try:
            with suppress(FileExistsError):
                built.driver.with_name(name).symlink_to(_DRIVER)
        except OSError as error:
            raise EmulationError(f"cannot link {built.driver} (see GPUMATRIX_CACHE): {error}") from None
    return built


def _recipe(part: str, *flags: str) -> Recipe:
    sources = sorted((SOURCES / part).glob("*.[ch]"))
    headers = {
        file.name: file.read_text(encoding="utf-8") for file in (SIMULATION_HEADER, SOURCES / "card.h")
    }
    return Recipe(sources, {**headers, "fallbacks.c": fallbacks(part)}, flags)
