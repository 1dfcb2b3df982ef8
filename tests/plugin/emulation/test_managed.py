"""The fake driver aborts if managed memory reaches it."""

import subprocess

import pytest

from tests.plugin.emulation.images import cubin

FORBIDDEN = {"GPUMATRIX_NO_MANAGED_MEMORY": "1"}
EVERY_ROUTE = """
    managed_pool = struct.pack("<4i72x", 2, 0, 1, 0)
    addresses = [
        get("cuMemAllocManaged", 64, 1),
        get(entry_point("cuMemAllocManaged"), 64, 1),
        get(CDLL(None).cuMemAllocManaged, 64, 1),
        get("cuMemAllocFromPoolAsync", 64, get("cuMemPoolCreate", managed_pool), 0),
        get("cuMemAllocFromPoolAsync", 64, get("cuMemGetDefaultMemPool", 0, 2), 0),
    ]
    for address in addresses:
        ctypes.memset(address, 1, 64)
    prefetches = ["cuMemPrefetchAsync", entry_point("cuMemPrefetchAsync"), "cuMemPrefetchBatchAsync"]
    answer = {call(each, addresses[0], 64) for each in prefetches}, call("cuMemAdvise_v2", addresses[0])
    assert {call("cuMemFree_v2", address) for address in addresses} == {0}
"""


@pytest.mark.parametrize(
    ("profile", "variables", "prefetch"),
    [
        (None, FORBIDDEN, 0),
        ("T4", FORBIDDEN, 0),
        ("pascal+no-prefetch", {}, 101),
        ("no-prefetch", FORBIDDEN, 101),
    ],
)
def test_every_route_is_served_from_host_memory(under, library, profile, variables, prefetch):
    linked = "".join(
        f"    assert CDLL({library(name)!r}).allocate_managed() == 0\n"
        for name in ("libuser.so", "libcudnn.so.9")
    )
    answer, seen = under(profile, EVERY_ROUTE + linked, **variables)
    assert (answer, seen.managed_diverted, seen.doubts) == (({prefetch}, 0), 7, ())


def test_without_the_variable_the_driver_is_reached(under):
    with pytest.raises(subprocess.CalledProcessError, match="SIGABRT"):
        under("T4", "get('cuMemAllocManaged', 64, 1)", GPUMATRIX_NO_MANAGED_MEMORY="0")


def test_a_program_cannot_switch_the_guard_off_for_itself_or_its_children(under):
    code = """
        import subprocess
        child = "from ctypes import *; CDLL('libcuda.so.1').cuMemAllocManaged(byref(c_void_p()), 64, 1)"
        del os.environ["GPUMATRIX_NO_MANAGED_MEMORY"]
        get("cuMemAllocManaged", 64, 1)
        for variables in ({}, {"GPUMATRIX_NO_MANAGED_MEMORY": "0"}):
            subprocess.run([sys.executable, "-S", "-c", child], env={**os.environ, **variables}, check=True)
    """
    assert under(None, code, **FORBIDDEN).seen.managed_diverted == 3


def test_no_way_of_binding_passes_the_guard(under, library):
    code = f"""
        libc = CDLL(None)
        libc.dlmopen.restype = c_size_t
        apart = CDLL(None, handle=call(libc.dlmopen, -1, {library("libapart.so").encode()!r}, os.RTLD_NOW))
        deep = CDLL({library("libdeep.so")!r}, os.RTLD_DEEPBIND)
        answer = [apart.allocate_managed(), deep.allocate_managed(), deep.allocate_managed_by_next()]
    """
    answer, seen = under(None, code, **FORBIDDEN)
    assert (answer, seen.managed_diverted, seen.rebound) == ([0] * 3, 3, ("libapart.so", "libdeep.so"))


@pytest.mark.parametrize(("profile", "status"), [("T4+no-prefetch", 101), ("T4", 0)])
def test_advice_that_names_the_gpu_needs_prefetch(under, profile, status):
    code = """
        answer = [call("cuMemAdvise_v2", 0, 64, *advice) for advice in [(3, 1), (5, 1), (1, 1), (3, 2)]]
        answer += [call(CDLL(None).cuMemAdvise, 0, 64, 3, device) for device in (0, -1)]
    """
    answer, seen = under(profile, code, **FORBIDDEN)
    assert (answer, seen.stopped) == ([status, status, 0, 0, status, 0], False)


def test_what_host_memory_cannot_replace_is_refused(under):
    code = f"""
        ptx = b".target sm_75\\n.global .attribute(.managed) .u32 counter;"
        answer = [get("cuModuleLoadData", image) for image in (ptx, {cubin(90, managed=True)!r})]
        answer.append(get("cuMemCreate", 64, struct.pack("<4i16x", 2, 0, 1, 0), 0))
        assert get("cuModuleLoadData", {cubin(90)!r}) > 0
    """
    answer, seen = under(None, code, **FORBIDDEN)
    assert answer == [-801] * 3
    assert "__managed__ variable" in seen.doubts[0]


@pytest.mark.parametrize(("profile", "fits"), [("T4 1GB+no-prefetch", False), ("T4 1GB", True)])
def test_only_a_card_that_can_prefetch_holds_more_than_its_size(under, profile, fits):
    assert under(profile, "answer = get('cuMemAllocManaged', GIB, 1) > 0", **FORBIDDEN).answer is fits
