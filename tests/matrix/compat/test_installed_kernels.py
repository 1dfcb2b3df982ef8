import functools
import json
import sys

import pytest

from gpumatrix._binaries import installed
from gpumatrix._compat import installed_kernels
from pytest_gpumatrix._core.capability import CAPABILITIES
from tests.support.binaries import bitsandbytes_files, install, library, torch_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the environments hold Linux libraries")
PACKAGES = ["torch", "bitsandbytes", "llama_cpp_python"]
BITSANDBYTES = bitsandbytes_files(cuda126="sm_60 sm_70", cuda128="sm_70")


@pytest.fixture
def kernels(tmp_path):
    return functools.partial(installed_kernels, [str(tmp_path)], PACKAGES, environ={})


def test_answers_for_every_capability(tmp_path, kernels):
    install(tmp_path, "torch", "2.8.0", torch_files("12.8", "sm_70 compute_70@8.7"))
    install(tmp_path, "bitsandbytes", "0.48.2", BITSANDBYTES)
    llama = {"llama_cpp/__init__.py": b"", "llama_cpp/lib/libllama.so": library()}
    install(tmp_path, "llama-cpp-python", "0.3", {**llama, "llama_cpp/lib/libggml-cuda.so": library("sm_61")})
    found = kernels()
    assert {name: (each.library, each.runs["6.1"], each.runs["9.0"]) for name, each in found.items()} == {
        "torch": ("libtorch_cuda.so", "no", "jit"),
        "bitsandbytes": ("libbitsandbytes_cuda128.so", "no", "no"),
        "llama-cpp-python": ("libggml-cuda.so", "native", "no"),
    }
    assert all(list(each.runs) == list(map(str, CAPABILITIES)) for each in found.values())
    assert kernels(driver="550.54")["torch"].runs["9.0"] == "no"
    assert kernels(environ={"BNB_CUDA_VERSION": "126"})["bitsandbytes"].runs["6.1"] == "native"


def test_cpu_builds_run_on_no_card(tmp_path, kernels):
    install(tmp_path, "torch", "2.8.0", torch_files(None))
    install(tmp_path, "bitsandbytes", "0.48.2", BITSANDBYTES)
    install(
        tmp_path,
        "llama-cpp-python",
        "0.3",
        {"llama_cpp/__init__.py": b"", "llama_cpp/lib/libllama.so": library()},
    )
    assert [set(each.runs.values()) for each in kernels().values()] == [{"no"}] * 3


@pytest.mark.parametrize(
    "extra", [{}, {"torch/lib/libtorch_cuda.so": b"\x7fELF"}], ids=["elsewhere", "corrupt"]
)
def test_what_cannot_be_read_is_left_out(tmp_path, kernels, extra):
    install(tmp_path, "torch", "2.8.0", {**torch_files("12.8"), **extra})
    install(tmp_path, "llama-cpp-python", "0.3", {"llama_cpp/__init__.py": b""})
    assert kernels() == {}


def test_torch_does_not_speak_for_a_bitsandbytes_that_asks_the_machine(tmp_path, kernels):
    install(tmp_path, "torch", "2.0.1", torch_files("11.7", "sm_80"))
    install(tmp_path, "bitsandbytes", "0.39.0", bitsandbytes_files(cuda117="sm_80", cuda118="sm_80 sm_90"))
    runs = kernels()["bitsandbytes"].runs
    assert (runs["8.0"], runs.get("9.0"), runs["12.0"]) == ("native", None, "no")


def test_follows_an_editable_install(tmp_path, kernels):
    install(tmp_path / "checkout", "other", "1", BITSANDBYTES)
    origin = json.dumps({"url": (tmp_path / "checkout").as_uri(), "dir_info": {"editable": True}})
    install(
        tmp_path, "bitsandbytes", "0.49", {"bitsandbytes-0.49.dist-info/direct_url.json": origin.encode()}
    )
    assert kernels()["bitsandbytes"].runs["7.5"] == "native"


def test_a_library_is_read_again_only_when_it_changes(tmp_path, kernels, monkeypatch):
    read = []
    scan_library = installed.scan_library
    monkeypatch.setattr(installed, "scan_library", lambda path: read.append(path) or scan_library(path))
    install(tmp_path, "torch", "2.8.0", torch_files("12.8", "sm_70"))
    assert kernels() == kernels()
    assert len(read) == 1
    install(tmp_path, "torch", "2.8.0", torch_files("12.8", "sm_60 sm_70"))
    assert kernels()["torch"].runs["6.1"] == "native"
