"""Figures and refusals of real cards, as a program under their profile meets them."""

import sys

import pytest

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import multiprocessors
from pytest_gpumatrix._emulation import parse_profile
from pytest_gpumatrix._emulation.variables import to_variable
from tests.support.binaries import fatbin


def fields(card):
    return dict(field.split("=") for field in to_variable(parse_profile(card)).split(";"))


@pytest.mark.parametrize(
    ("card", "gibibytes_in_torch"),
    [
        ("K80", 11.17), ("M40 24GB", 22.41), ("M60", 7.43), ("P4", 7.43), ("P40", 22.38), ("A10G", 22.06),
        ("L40", 44.39), ("RTX 6000 Ada", 47.37), ("A100 40GB", 39.38), ("A100 80GB", 79.15), ("H100", 79.19),
        ("H100 94GB", 93.09), ("H200", 139.80), ("RTX 5090", 31.36),
    ],
)  # fmt: skip
def test_cuda_sees_the_memory_that_public_logs_show(card, gibibytes_in_torch):
    offered = int(fields(card)["memory"]) - int(fields(card)["driver_memory"])
    assert -0.07 < offered / 2**30 - gibibytes_in_torch < 0.01


def test_multiprocessors():
    counts = {"A10": "72", "A10G": "80", "L4": "58", "NVIDIA H100 80GB HBM3": "132", "H100 PCIe": "114"}
    assert {card: fields(card)["multiprocessors"] for card in counts} == counts
    assert multiprocessors("H100") == 132


@pytest.mark.parametrize(("profile", "most"), [("T4", 16), ("A100", 32), ("RTX 3090", 16), ("L4", 24)])
def test_small_blocks_stop_at_the_cards_limit(under, profile, most):
    code = """
        room = attribute(16) * attribute(106)
        launches = [call("cuLaunchCooperativeKernel", 0, n, 1, 1, 32, 1, 1, 0) for n in (room, room + 1)]
        answer = attribute(106), get("cuOccupancyMaxActiveBlocksPerMultiprocessor", 0, 32, 0), launches
    """
    assert under(profile, code).answer == (most, most, [0, 720])


@pytest.mark.parametrize(("profile", "status"), [("maxwell", 801), ("pascal", 0)])
def test_memory_pools_begin_with_pascal(under, profile, status):
    code = """
        place, pinned = byref(c_size_t()), byref(c_int(1))
        calls = [("cuMemAllocAsync", 4096), ("cuMemPoolCreate", pinned), ("cuDeviceGetDefaultMemPool", 0)]
        answer = {call(name, place, argument) for name, argument in calls}
    """
    answer, seen = under(profile, code)
    assert (answer, len(seen.refusals)) == ({status}, bool(status))


@pytest.mark.parametrize(
    "launch",
    [
        'call("cuLaunchKernelEx", struct.pack("7I2QI", *shape, 0, ctypes.addressof(mode), 1), kernel)',
        'call("cuFuncSetAttribute", kernel, 17, 2) or call("cuLaunchKernel", kernel, *shape)',
        'call("cuGraphKernelNodeSetAttribute", struct.pack("Q7I4x", kernel, *shape), 18, byref(c_int(2)))',
    ],
    ids=["of a launch", "of a function", "of a node"],
)
def test_a_shared_memory_mode_does_not_lift_the_cards_limit(under, launch):
    code = f"""
        kernel = get("cuModuleGetFunction", get("cuModuleLoadData", b".target sm_75"), b"kernel")
        mode = (c_int * 18)(18, 0, 2)
        answer = [{launch} for shape in ([1] * 6 + [65536], [1] * 6 + [65537])]
    """
    answer, seen = under("T4", code)
    assert answer == [0, 1]
    assert "65537 bytes of shared memory" in seen.refusals[0].reason


def test_the_third_version_of_adding_a_node_is_seen(under):
    code = """
        found = c_size_t()
        call("cuGetProcAddress", b"cuGraphAddNode", byref(found), 13040, 0)
        node = ctypes.create_string_buffer(struct.pack("i12x4i88xQ", 10, 1, 0, 1, 0, 20 * GIB), 256)
        routes = "cuGraphAddNode_v3", ctypes.CFUNCTYPE(c_int)(found.value)
        answer = [call(route, byref(c_size_t()), 0, 0, 0, 0, node) for route in routes]
    """
    assert under("T4", code).answer == [2, 2]


@pytest.mark.parametrize(("card", "loads"), [("8.6", [86]), ("8.7", [87]), ("8.9", [86])])
@pytest.mark.skipif(sys.version_info < (3, 10), reason="the inspection is the command's")
def test_the_library_and_the_inspection_agree_on_which_cubins_a_card_loads(under, card, loads):
    from gpumatrix._binaries.code import Image

    images = {sm: fatbin(f"sm_{sm} sm_90") for sm in (86, 87)}
    code = f"answer = [sm for sm, image in {images!r}.items() if get('cuModuleLoadData', image) > 0]"
    inspected = [
        sm for sm in images if Image(False, Capability(8, sm % 10)).serves(Capability.parse(card), None)
    ]
    assert under(card, code).answer == inspected == loads
