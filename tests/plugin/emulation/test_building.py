"""The preloaded library's C files: their layers, and the copy in the cache."""

import graphlib
import os
import re
import shutil
import subprocess

import pytest

from pytest_gpumatrix._emulation.building import SOURCES, built_library
from pytest_gpumatrix._emulation.headers import generated_headers

#: From the bottom up, as docs/contributing/architecture.md lists them.
LAYERS = ("base", "ledger", "images", "driver", "memory", "code", "limits", "entry")


@pytest.fixture(scope="module")
def calls(tmp_path_factory, fake_driver_folder):
    """For each C file, the others whose functions it uses, as the linker sees them."""
    folder = tmp_path_factory.mktemp("objects")
    for name, text in generated_headers().items():
        (folder / name).write_text(text)
    sources = sorted(SOURCES.glob("*/*.c"))
    strict = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-fno-delete-null-pointer-checks"]
    subprocess.run(["cc", "-c", *strict, "-I", folder, *sources], cwd=folder, check=True)

    def symbols(source, option):
        listed = subprocess.check_output(["nm", "-gP", option, folder / f"{source.stem}.o"], text=True)
        return [line.split()[0] for line in listed.splitlines()]

    homes = {name: source for source in sources for name in symbols(source, "--defined-only")}
    del homes["dlopen"]  # ours only hands on to glibc's, which is the one that is meant
    return {source: {homes[name] for name in symbols(source, "-u") if name in homes} for source in sources}


def level(path):
    return LAYERS.index(path.resolve().parent.name)


def test_no_file_calls_a_higher_layer(calls):
    assert any(calls.values())
    assert not [(one.name, other.name) for one in calls for other in calls[one] if level(other) > level(one)]


def test_no_files_call_each_other_in_a_circle(calls):
    assert len(list(graphlib.TopologicalSorter(calls).static_order())) == len(calls)


def test_no_file_includes_a_higher_layer():
    for source in SOURCES.glob("*/*.[ch]"):
        for header in re.findall(r'#include "(.+)"', source.read_text()):
            assert level(source.parent / header) <= level(source), f"{source.name} includes {header}"


@pytest.mark.parametrize(
    "damage",
    [lambda whole: whole[:8192], lambda whole: whole[:20000] + bytes(4096) + whole[24096:]],
    ids=["cut", "zeroed"],
)
def test_a_damaged_copy_in_the_cache_is_built_again(fake_driver_folder, monkeypatch, tmp_path, damage):
    sound = built_library()
    shutil.copytree(sound.parent, tmp_path / "preload")
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path))
    built_library().write_bytes(damage(sound.read_bytes()))
    environment = {**os.environ, "LD_PRELOAD": str(built_library())}
    subprocess.run(["grep", "-q", "libgpumatrix-", "/proc/self/maps"], env=environment, check=True)
    assert built_library().read_bytes() != damage(sound.read_bytes())
