import json
import re

import pytest
from packaging.version import Version

from gpumatrix._compat import Host, Member, load_problems
from gpumatrix._compat.catalogue import is_published_as, linkage_of
from gpumatrix._compat.catalogue.lookup import PACKAGES, builds, catalogued, find_build, pinned_builds
from gpumatrix._compat.catalogue.store import DATA
from pytest_gpumatrix._core.capability import CAPABILITIES, TYPICAL, Capability
from pytest_gpumatrix._core.facts import library_of
from tests.support.fits import runs

PASCAL = Capability(6, 1)


@pytest.mark.parametrize("os", ["linux", "windows"])
@pytest.mark.parametrize(
    ("package", "minors"),
    [("torch", {(1, 13), *((2, n) for n in range(17))}), ("bitsandbytes", {(0, n) for n in range(37, 51)})],
)
def test_every_minor_release_is_scanned(package, minors, os):
    assert minors <= {Version(b.version).release[:2] for b in builds(package) if b.os == os and b.scanned}


@pytest.mark.parametrize("package", PACKAGES)
def test_every_build_is_described(package):
    assert len({build.order for build in builds(package)}) == len(builds(package))
    for build in builds(package):
        assert build.pythons
        assert build.source
        assert re.fullmatch(r"20\d\d-\d\d-\d\d", build.released)
        assert (build.cuda is None) == (package == "bitsandbytes")
        assert bool(re.fullmatch("[0-9a-f]{64}", build.sha256 or "")) == bool(build.wheel) == build.scanned


@pytest.mark.parametrize("arch", ["maxwell", "pascal"])
def test_pypi_torch_drops_maxwell_and_pascal_at_2_8(arch):
    on_pypi = [build for build in builds("torch") if (build.index, build.os) == ("pypi", "linux")]
    dropped = [build.version for build in on_pypi if runs(build, TYPICAL[arch]) == "no"]
    assert dropped[0] == "2.8.0"
    assert dropped == [build.version for build in on_pypi[-len(dropped) :]]


@pytest.mark.parametrize("os", ["linux", "windows"])
def test_pytorchs_own_index_keeps_pascal_until_2_14(os):
    last = [build for build in builds("torch") if build.os == os and runs(build, PASCAL) == "native"][-1]
    assert (last.version[:4], last.index, last.cuda) == ("2.14", "cu126", "12.6")


def test_published_settings_agree_with_the_scanned_build_of_the_same_cuda():
    scanned = {(b.version, b.cuda): b for b in builds("torch") if (b.index, b.os) == ("pypi", "linux")}
    twins = [
        b for b in builds("torch") if not b.scanned and b.os == "linux" and (b.version, b.cuda) in scanned
    ]
    assert len(twins) > 20
    for build in twins:
        twin = scanned[build.version, build.cuda]
        if runs(twin, Capability(8, 0)) != "partly":
            assert [runs(build, cc) for cc in CAPABILITIES] == [runs(twin, cc) for cc in CAPABILITIES], build


def test_every_source_of_the_settings_is_used():
    settings = json.loads((DATA / "torch_settings.json").read_text(encoding="utf-8"))
    entries = [*settings["builds"], *settings["pins"]]
    assert {name for entry in entries for name in entry["sources"]} == set(settings["sources"])


@pytest.mark.parametrize(
    ("version", "os", "cuda", "found"),
    [
        ("2.8.0", "linux", None, ("pypi", "12.8")),
        ("2.8", "wsl", "12.8.1", ("pypi", "12.8")),
        ("2.8.0", "linux", "12.6", ("cu126", "12.6")),
        ("2.8.0+cu126", "linux", None, ("cu126", "12.6")),
        ("2.8.0+cpu", "linux", "cpu", ("cpu", "cpu")),
        ("2.8.0", "windows", None, ("pypi", "cpu")),
        ("2.8.0+cu126", "linux", "12.8", None),
        ("2.8.0", "linux", "11.8", None),
        ("2.8.0+rocm6.4", "linux", None, None),
        ("2.8.0a0+git1234567", "linux", "12.8", None),
        ("2.8.7", "linux", "12.8", None),
        ("2.8.0", "macos", None, None),
        ("newest", "linux", None, None),
    ],
)
def test_no_build_speaks_for_another(version, os, cuda, found):
    build = find_build("torch", version, os, cuda)
    assert (build and (build.index, build.cuda)) == found


def test_arm_has_builds_of_its_own():
    on_arm = {
        v: find_build("torch", v, "linux", processor="aarch64").cuda for v in ("2.8.0", "2.10.0", "2.11.0")
    }
    assert on_arm == {"2.8.0": "cpu", "2.10.0": "cpu", "2.11.0": "13.0"}
    assert find_build("torch", "2.8.0+cu129", "linux", processor="arm64").processor == "aarch64"
    assert find_build("torch", "2.8.0+cu126", "linux", processor="aarch64") is None


@pytest.mark.parametrize(
    ("version", "os", "pins"),
    [
        (
            "2.8.0",
            "linux",
            {"nvidia-cudnn-cu12": "9.10.2.21", "nvidia-nccl-cu12": "2.27.3", "triton": "3.4.0"},
        ),
        ("2.11.0", "linux", {"nvidia-cublas": "13.1.0.3"}),  # through cuda-toolkit
        ("2.14.1+cu126", "linux", {"nvidia-cudnn-cu12": "9.10.2.21", "nvidia-nccl-cu12": "2.29.3"}),
        (
            "2.7.1+cu118",
            "windows",
            {"nvidia-cudnn-cu11": "9.1.0.70", "nvidia-nccl-cu11": None, "triton": None},
        ),
        ("2.8.0", "windows", {"nvidia-cudnn-cu12": None}),
    ],
)
def test_a_torch_build_knows_what_it_brings(version, os, pins):
    build = find_build("torch", version, os)
    assert {name: build.pins.get(name) for name in pins} == pins


def test_the_libraries_bundled_on_windows_do_not_count_as_scanned():
    cudnn = pinned_builds(find_build("torch", "2.8.0+cu126", "windows"))["nvidia-cudnn-cu12"]
    assert (cudnn.version, cudnn.os, cudnn.scanned) == ("9.10.2.21", "windows", False)


@pytest.mark.parametrize(
    ("version", "os", "cc", "options", "verdict"),
    [
        ("0.45.5", "linux", "5.2", {"cuda": "12.6"}, "native"),
        ("0.45.5", "windows", "6.1", {"cuda": "12.8"}, "no"),
        ("0.45.5", "linux", "6.1", {}, "unknown"),
        ("0.45.5", "linux", "12.0", {"cuda": "12.6"}, "jit"),
        ("0.45.5", "linux", "12.0", {"cuda": "12.6", "driver": "550.54"}, "no"),
        ("0.48.2", "linux", "5.2", {}, "no"),
        ("0.39.0", "linux", "6.1", {"cuda": "11.7"}, "native"),
        ("0.39.0", "windows", "8.6", {"cuda": "11.7"}, "no"),
        ("0.42.0", "linux", "8.6", {"cuda": "12.4"}, "no"),
    ],
)
def test_bitsandbytes(version, os, cc, options, verdict):
    build = find_build("bitsandbytes", version, os, options.get("cuda"))
    assert runs(build, Capability.parse(cc), **options) == verdict


def test_every_entry_names_the_binaries_of_its_builds():
    """A library that renames its main binary would otherwise pass for a CPU build."""
    unnamed = [
        build.wheel
        for name in filter(library_of, catalogued())
        for build in builds(name)
        if library_of(name).essential
        and build.libraries
        and not any(map(library_of(name).is_essential, build.libraries))
    ]
    assert unnamed == []


def test_what_a_torch_build_pins_is_catalogued():
    for processor in ("x86_64", "aarch64"):
        for build in builds("torch", processor):
            lacking = [name for name, part in pinned_builds(build).items() if part is None]
            assert not lacking or not build.scanned, build


def test_each_build_has_its_hash_and_each_torch_loads_with_what_it_pins():
    every = [build for name in catalogued() for each in ("x86_64", "aarch64") for build in builds(name, each)]
    assert all(is_published_as(build, build.sha256) for build in every if build.scanned)
    assert not is_published_as(every[0], "0" * 64)
    for torch in (build for build in every if build.package == "torch"):
        install = {
            name: Member(build.version, linkage_of(build), build.code)
            for name, build in {**pinned_builds(torch), "torch": torch}.items()
            if build
        }
        assert list(load_problems(install, Host(Capability(8, 0), torch.os))) == []
        assert "torch.nn" in linkage_of(torch).offers
