import pytest

from gpumatrix._base.errors import UserError
from gpumatrix._execution.bisect.check_names import choose
from pytest_gpumatrix._core.records.model import Check

CPU, CUDA = (f"gpu/test_optim.py::test_8bit[{device}]" for device in ("cpu", "cuda"))
METHOD = "gpu/test_layers.py::TestLinear::test_forward"
CHECKS = [
    Check(CPU),
    Check(CUDA, gpu=True),
    Check("gpu/test_optim.py::test_8bit_paged[cpu]"),
    Check(METHOD, "int8-inference"),
]


@pytest.mark.parametrize(
    ("text", "check"),
    [
        (CUDA, CUDA),
        ("test_8bit[cuda]", CUDA),
        ("test_optim.py::test_8bit[cpu]", CPU),
        ("'.\\gpu\\test_optim.py::test_8bit[CPU]'", CPU),
        (f"project/tests/{CUDA}", CUDA),
        ("test_8bit", CPU),
        ("8bit", CPU),
        ("TestLinear::test_forward", METHOD),
        ("test_layers.py", METHOD),
        ("int8-inference", METHOD),
    ],
)
def test_as_people_type_it(text, check):
    assert choose(text, CHECKS, has_gpu=False, emulated=False).id == check


def test_a_profile_means_the_check_that_asks_for_a_gpu():
    assert choose("test_8bit", CHECKS, has_gpu=True, emulated=True).id == CUDA


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("test_8bit", f"fits 2 checks; give one:\n  {CPU}\n  {CUDA}"),
        ("test_foward", f"did you mean:\n  {METHOD}"),
        ("test_8bit[gpu]", f"did you mean:\n  {CPU}"),
        ("zzz", "choose from:"),
    ],
)
def test_it_does_not_guess(text, message):
    with pytest.raises(UserError) as raised:
        choose(text, CHECKS, has_gpu=True, emulated=False)
    assert message in str(raised.value)
