import pytest
from packaging.version import Version

from gpumatrix._binaries.code import GpuCode
from gpumatrix._binaries.package import PackageCode
from pytest_gpumatrix._core.capability import Capability


def runs(fatbins, cc, driver=None):
    return GpuCode.from_json(fatbins).runs(Capability.parse(cc), driver and Version(driver))


@pytest.mark.parametrize(
    ("images", "cc", "verdict"),
    [
        ("sm_60", "6.1", "native"),
        ("sm_61", "6.0", "no"),
        ("sm_86", "8.9", "native"),
        ("sm_90", "10.0", "no"),
        ("sm_100", "12.0", "no"),
        ("compute_75@8.0", "12.0", "jit"),
        ("compute_75@8.0", "7.0", "no"),
        ("sm_75 compute_75@8.0", "7.5", "native"),
        ("sm_90a", "9.0", "native"),
        ("sm_100a", "10.3", "no"),
        ("compute_90a@8.0", "9.0", "jit"),
        ("compute_90a@8.0", "10.0", "no"),
        ("sm_100f", "10.7", "native"),
        ("sm_103f", "10.0", "no"),
        ("compute_120f@8.8", "12.1", "jit"),
        ("compute_100f@8.8", "12.0", "no"),
        ("sm_80 sm_86", "8.7", "no"),
        ("sm_87", "8.7", "native"),
        ("sm_87", "8.9", "no"),
        ("sm_101", "10.3", "no"),
        ("sm_80 compute_80@8.0", "8.7", "jit"),
    ],
)
def test_one_fatbin(images, cc, verdict):
    assert runs({images: 1}, cc) == verdict


@pytest.mark.parametrize(
    ("images", "driver", "verdict"),
    [
        ("compute_75@8.7", "570.26", "jit"),
        ("compute_75@8.7", "565.57", "no"),
        ("compute_75@8.5", "555.42", "jit"),
        ("compute_75@9.9", "595.58", "no"),
        ("compute_75@7.0", "470.82", "jit"),
        ("sm_86 compute_75@8.7", "525.60", "native"),
    ],
)
def test_only_ptx_needs_a_driver_as_new_as_its_toolkit(images, driver, verdict):
    assert runs({images: 1}, "8.6", driver) == verdict


def test_each_fatbin_is_judged_alone():
    fatbins = {"sm_70 sm_80": 300, "sm_60 sm_70 compute_70@8.0": 1}
    assert [runs(fatbins, cc) for cc in ("5.2", "6.1", "7.5", "8.6")] == ["no", "partly", "native", "jit"]


def test_objects_are_linked_anew_where_their_fatbin_does_not_fit():
    fatbins = {"sm_75 sm_90": 1, "object sm_75 sm_90 compute_90@8.5": 2}
    assert [runs(fatbins, cc) for cc in ("6.1", "9.0", "12.0")] == ["no", "native", "jit"]
    assert runs({**fatbins, "object sm_75 sm_90": 1}, "12.0") == "no"
    assert runs({**fatbins, "sm_80": 1}, "12.0") == "partly"  # the objects mend only their own fatbin


def package(name, version, **libraries):
    codes = {f"{name}/{file}.so": GpuCode.from_json({images: 1}) for file, images in libraries.items()}
    return PackageCode(name, version, codes)


PASCAL, AMPERE = Capability(6, 1), Capability(8, 6)


def test_torch_is_judged_by_its_main_library():
    torch = package("torch", "2.8.0", libtorch_cuda="sm_80", libtorch_cuda_linalg="sm_60 sm_80")
    assert (torch.runs(PASCAL), torch.runs(AMPERE)) == ("no", "native")


def test_a_bundled_library_is_never_the_main_one():
    libraries = {
        "vision/_C.so": GpuCode.from_json({"sm_80": 1}, size=1),
        "vision.libs/libjpeg-1f2e.so.12": GpuCode.from_json({"sm_60": 1}, size=9),
        "vision/nvjpeg64_12.dll": GpuCode.from_json({"sm_60": 1}, size=9),
    }
    assert PackageCode("vision", "1", libraries).main_library(PASCAL) == "vision/_C.so"


def test_bitsandbytes_is_judged_by_the_library_for_one_cuda_version():
    code = package(
        "bitsandbytes", "0.48.2", libbitsandbytes_cuda126="sm_60 sm_80", libbitsandbytes_cuda128="sm_80"
    )
    assert [code.runs(PASCAL, cuda) for cuda in ("12.6", "12.8", "12.7", "cpu", None)] == [
        "native",
        "no",
        "no",
        "no",
        None,
    ]
    assert code.runs(AMPERE) == "native"


def test_old_bitsandbytes_has_its_own_library_for_cards_below_turing():
    code = package(
        "bitsandbytes",
        "0.42.0",
        libbitsandbytes_cuda110="sm_75",
        libbitsandbytes_cuda110_nocublaslt="sm_60 sm_80",
    )
    assert (code.runs(PASCAL, "11.0"), code.runs(AMPERE, "11.0")) == ("native", "no")


@pytest.mark.parametrize(
    ("cuda", "loaded"), [("12.0", "121"), ("12.5", "121"), ("12.9", "128"), ("13.0", None)]
)
def test_new_bitsandbytes_takes_the_nearest_library_of_the_same_major(cuda, loaded):
    code = package("bitsandbytes", "0.50.0", libbitsandbytes_cuda121="sm_60", libbitsandbytes_cuda128="sm_70")
    assert code.main_library(PASCAL, cuda) == (loaded and f"bitsandbytes/libbitsandbytes_cuda{loaded}.so")
