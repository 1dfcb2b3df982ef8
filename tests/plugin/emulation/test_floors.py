"""The floors of NVIDIA's libraries, applied to their calls."""

import pytest

from pytest_gpumatrix._core.data_files import load_data

CALLS = """
    FP16, INT8, INT32, BF16, FP8, COMPUTE_16F, COMPUTE_32F = 2, 3, 10, 14, 28, 64, 68
    def product(kind, compute=COMPUTE_32F):
        return call(library.cublasGemmEx, *[0] * 8, kind, *[0] * 8, compute, 0)
    def light_product(kind, output):
        return call(library.cublasLtMatmul, *[0] * 4, kind, *[0] * 6, output)
    statuses = {
        "fp16": product(FP16), "fp16 sums": product(FP16, COMPUTE_16F), "bf16": product(BF16),
        "int8": light_product(INT8, INT32), "int8 result": light_product(INT8, INT8),
        "fp8": light_product(FP8, BF16), "sparse": library.cusparseLtInit(), "cudnn": library.cudnnCreate(),
    }
    answer = {name: status for name, status in statuses.items() if status}
"""


@pytest.mark.parametrize(
    ("profile", "refused", "doubts", "dropped"),
    [
        ("maxwell", {"fp16 sums": 8, "bf16": 15, "int8 result": 15, "fp8": 15, "sparse": 4}, 1, ("cuDNN",)),
        ("volta", {"int8 result": 15, "fp8": 15, "sparse": 4}, 0, ("cuDNN",)),
        ("turing", {"fp8": 15, "sparse": 4}, 0, ()),
        ("RTX 3090", {"fp8": 15}, 0, ()),
        ("ada", {}, 0, ()),
        (None, {}, 0, ()),
    ],
)
def test_calls_below_a_floor(under, library, profile, refused, doubts, dropped):
    answer, seen = under(profile, f"    library = CDLL({library('libcublas.so.13')!r}){CALLS}")
    assert (answer, len(seen.refusals), len(seen.doubts), seen.dropped) == (
        refused,
        len(refused),
        doubts,
        dropped,
    )


def test_every_floor_has_a_source_and_fits_the_librarys_fields():
    floors = load_data("library_floors")["floors"]
    assert len(floors) <= 64
    for floor in floors:
        assert floor["source"]
        assert floor["outcome"] != "refused" or floor["status"]
        for field, longest in (("subject", 127), ("library", 63), ("reason", 511)):
            assert 0 < len(floor[field].encode()) <= longest
            assert not set("|\n") & set(floor[field])


@pytest.mark.parametrize("front", ["libcudnn.so.9", "xla_plugin.so"])
def test_a_library_that_hands_a_call_on_reaches_the_one_behind_it(under, library, front):
    code = f"""
        front, behind = CDLL({library(front)!r}), {library("libcudnn_graph.so.9").encode()!r}
        ctypes.c_char_p.in_dll(front, "hands_on_to").value = behind
        answer = front.cudnnCreate()
    """
    assert under("turing", code).answer == 1
