import pytest
from packaging.version import Version

from gpumatrix._binaries.code import GpuCode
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


def test_a_few_objects_among_many_fatbins_are_not_the_general_kernels():
    fatbins = {"sm_61 sm_70": 665, "sm_60 sm_70": 1}
    for objects, expected in ((7, "no"), (700, "native")):
        found = GpuCode.from_json(fatbins | {"object sm_60 sm_70": objects})
        assert found.general_kernels.runs(Capability(6, 0)) == expected


def test_the_objects_of_a_static_library_do_not_speak_for_its_host():
    static = {"sm_35 sm_50": 90, "object sm_35 sm_50": 40}
    found = GpuCode.from_json({"sm_37 sm_50": 350} | static)
    assert [found.general_kernels.runs(Capability(3, minor)) for minor in (5, 7)] == ["partly", "native"]


def test_one_architecture_s_kernels_are_general_only_as_the_majority():
    for own, expected in ((245, "native"), (900, "no")):
        found = GpuCode.from_json({"sm_90": own, "sm_100": 169, "sm_80": 90, "sm_75 sm_80 sm_90 sm_100": 2})
        assert found.general_kernels.runs(Capability(8, 0)) == expected
