import hashlib

import pytest

from gpumatrix._compat.catalogue import store
from gpumatrix._compat.catalogue.published import published_builds
from pytest_gpumatrix._core.capability import Capability
from tests.support import index_server
from tests.support.binaries import bitsandbytes_files, library, torch_files, wheel
from tests.support.fits import runs
from tests.support.projects import write_wheel
from tools.catalogue import rebuild

serve_index = index_server.serve_index


@pytest.fixture
def pypi(serve_index):
    index = serve_index()
    for tag in ("cp310-cp310-manylinux_2_28_x86_64", "cp311-cp311-manylinux_2_28_x86_64"):
        wheel(index.folder, "torch", "2.8.0", torch_files("12.8", "sm_70"), tag)
    wheel(index.folder, "torch", "2.8.0", torch_files(None), "cp311-cp311-win_amd64")
    wheel(index.folder, "torch", "1.12.1", torch_files("10.2", "sm_37"))
    wheel(index.folder, "bitsandbytes", "0.42.0", bitsandbytes_files(cuda121="sm_75"), "py3-none-any")
    return index


@pytest.fixture
def own(pypi, serve_index):
    index = serve_index()
    index.speaks_json = False
    wheel(
        index.folder,
        "torch",
        "2.8.0+cu126",
        torch_files("12.6", "sm_50", windows=True),
        "cp311-cp311-win_amd64",
    )
    wheel(index.folder, "torch", "2.8.0+rocm6.4", torch_files(None))
    return index


@pytest.fixture
def run(own, tmp_path):
    packages = ["--package=torch", "--package=bitsandbytes", "--package=nvidia"]
    return lambda: rebuild.main(["--data", str(tmp_path / "data"), "--torch-index", own.url, *packages])


def test_scans_both_indexes(run, pypi, tmp_path):
    assert run() == 0
    linux, windows, cu126 = store.load(tmp_path / "data", "torch")
    assert (linux.cuda, linux.pythons, linux.glibc, linux.released) == (
        "12.8",
        ("3.10", "3.11"),
        "2.28",
        "2025-01-02",
    )
    assert linux.sha256 == hashlib.sha256((pypi.folder / linux.wheel).read_bytes()).hexdigest()
    assert (windows.os, windows.cuda) == ("windows", "cpu")
    assert (cu126.index, cu126.cuda, cu126.released, cu126.scanned) == ("cu126", "12.6", "2025-01-02", True)
    assert runs(cu126, Capability(5, 2)) == "native"
    unscanned = {(build.os, build.index) for build in published_builds([linux, windows, cu126])}
    assert ("linux", "cu126") in unscanned
    assert ("windows", "cu126") not in unscanned
    assert [b.cuda_versions for b in store.load(tmp_path / "data", "bitsandbytes")] == [("12.1",), ()]
    assert all(b"127.0.0.1" not in path.read_bytes() for path in (tmp_path / "data").rglob("*.*"))


def test_takes_arm_builds_and_the_nvidia_releases_that_torch_pins(run, pypi, tmp_path):
    on_x86 = "platform_machine == 'x86_64'"
    needs = [f"cuda-toolkit[cublas]==13.0; {on_x86}", "numpy"]
    for tag in ("cp311-cp311-manylinux_2_28_x86_64", "cp311-cp311-manylinux_2_28_aarch64"):
        write_wheel(pypi.folder, "torch", "2.9.0", "", needs, torch_files("13.0", "sm_75"), tag)
    needs = ["nvidia-cublas==13.1.*; extra == 'cublas'", "nvidia-cufft==12; extra == 'cufft'"]
    write_wheel(pypi.folder, "cuda_toolkit", "13.0", requires=needs)
    for version in ("13.1.0", "13.1.1", "13.2"):
        wheel(pypi.folder, "nvidia-cublas", version, {"nvidia/libcublas.so.13": library("sm_75")})
    assert run() == 0
    pins = {b.processor: b.pins for b in store.load(tmp_path / "data", "torch") if b.version == "2.9.0"}
    assert pins == {"x86_64": {"nvidia-cublas": "13.1.1"}, "aarch64": {}}
    assert [build.version for build in store.load(tmp_path / "data", "nvidia-cublas")] == ["13.1.1"]


def test_scans_only_what_is_new(run, pypi, own):
    run()
    pypi.downloads.clear()
    own.downloads.clear()
    new = wheel(pypi.folder, "torch", "2.9.0", torch_files("12.8", "sm_75"))
    assert run() == 0
    assert {name for name, _ in pypi.downloads + own.downloads} == {new.name}


def test_without_pytorchs_index_earlier_scans_stay(run, own, tmp_path, capsys):
    run()
    before = (tmp_path / "data" / "torch.json").read_bytes()
    own.login = "somebody:else"
    assert run() == 0
    assert (tmp_path / "data" / "torch.json").read_bytes() == before
    assert "401" in capsys.readouterr().err


def test_a_bad_wheel_fails_the_rebuild_and_enters_nothing(run, pypi, tmp_path, capsys):
    (pypi.folder / "torch-2.9.0-cp311-cp311-win_amd64.whl").write_bytes(b"PK")
    wheel(pypi.folder, "torch", "2.9.0", torch_files("12.8"))
    assert run() == 1
    assert {build.version for build in store.load(tmp_path / "data", "torch")} == {"2.8.0"}
    assert "its CUDA version and its libraries disagree" in capsys.readouterr().err
