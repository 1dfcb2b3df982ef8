import pytest

from gpumatrix._binaries import GpuCode, PackageCode
from pytest_gpumatrix._core import Capability
from tests.support.fits import runs


def package(name, version, **libraries):
    codes = {f"{name}/{file}.so": GpuCode.from_json({images: 1}) for file, images in libraries.items()}
    return PackageCode(name, version, codes)


PASCAL, AMPERE = Capability(6, 1), Capability(8, 6)


def test_torch_is_judged_by_its_main_library():
    torch = package("torch", "2.8.0", libtorch_cuda="sm_80", libtorch_cuda_linalg="sm_60 sm_80")
    assert (runs(torch, PASCAL), runs(torch, AMPERE)) == ("no", "native")


def test_a_bundled_library_is_never_the_main_one():
    libraries = {
        "vision/_C.so": GpuCode.from_json({"sm_80": 1}, size=1),
        "vision.libs/libjpeg-1f2e.so.12": GpuCode.from_json({"sm_60": 1}, size=9),
        "vision/nvjpeg64_12.dll": GpuCode.from_json({"sm_60": 1}, size=9),
    }
    assert PackageCode("vision", "1", libraries).essential(PASCAL) == ["vision/_C.so"]


def test_bitsandbytes_is_judged_by_the_library_for_one_cuda_version():
    code = package(
        "bitsandbytes", "0.48.2", libbitsandbytes_cuda126="sm_60 sm_80", libbitsandbytes_cuda128="sm_80"
    )
    assert [runs(code, PASCAL, cuda) for cuda in ("12.6", "12.8", "12.7", "cpu", None)] == [
        "native",
        "no",
        "no",
        "no",
        "unknown",
    ]
    assert runs(code, AMPERE) == "native"


def test_old_bitsandbytes_has_its_own_library_for_cards_below_turing():
    code = package(
        "bitsandbytes",
        "0.42.0",
        libbitsandbytes_cuda110="sm_75",
        libbitsandbytes_cuda110_nocublaslt="sm_60 sm_80",
    )
    assert (runs(code, PASCAL, "11.0"), runs(code, AMPERE, "11.0")) == ("native", "no")


@pytest.mark.parametrize(
    ("cuda", "loaded"), [("12.0", "121"), ("12.5", "121"), ("12.9", "128"), ("13.0", None)]
)
def test_new_bitsandbytes_takes_the_nearest_library_of_the_same_major(cuda, loaded):
    code = package("bitsandbytes", "0.50.0", libbitsandbytes_cuda121="sm_60", libbitsandbytes_cuda128="sm_70")
    assert code.essential(PASCAL, cuda) == (
        [f"bitsandbytes/libbitsandbytes_cuda{loaded}.so"] if loaded else []
    )


@pytest.mark.parametrize(
    ("version", "cc", "driver", "compiles"),
    [
        ("2.1.0", "8.0", "470.182", True),
        ("3.3.1", "8.0", "470.182", False),
        ("3.3.1", "8.0", None, True),
        ("3.6.0", "12.0", "570", True),
        ("3.7.0", "12.0", "570", False),
        ("3.8.0", "9.0", "570", True),
        ("3.9.0", "9.0", "570", False),
        ("3.9.0", "8.9", "525", True),
        ("3.9.0", "12.0", "580", True),
    ],
)
def test_triton_needs_a_driver_for_the_compiler_that_it_brings(version, cc, driver, compiles):
    assert (runs(package("triton", version), Capability.parse(cc), driver=driver) != "no") == compiles
