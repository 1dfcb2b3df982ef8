import pytest

from pytest_gpumatrix._core.capability import Capability
from pytest_gpumatrix._core.facts.condition import Condition, Situation


@pytest.mark.parametrize(
    ("arguments", "situation", "holds"),
    [
        ({"cc": ">=7.5"}, {"cc": (10, 0)}, True),
        ({"cc": ">=7.5,<9"}, {"cc": (9, 0)}, False),
        ({"cc": "6"}, {"cc": (6, 1)}, True),
        ({"cc": "6.0"}, {"cc": (6, 1)}, False),
        ({"cc": "sm_120"}, {"cc": (12, 0)}, True),
        ({"cc": "<7.5"}, {}, False),
        ({"features": ["dp4a"]}, {"cc": (6, 0)}, False),
        ({"features": ["tensor_cores"]}, {"cc": (7, 5), "card": "Tesla T4"}, True),
        ({"features": ["tensor_cores"]}, {"cc": (7, 5), "card": "NVIDIA GeForce GTX 1660"}, False),
        ({"memory": "8GiB"}, {"memory": int(7.7 * 2**30)}, True),
        ({"memory": "8GiB"}, {"memory": int(7.5 * 2**30)}, False),
        ({"os": "linux"}, {"os": "wsl"}, False),
        ({"packages": ["Torch>=2.7"]}, {"packages": {"torch": "2.7.1+cu126"}}, True),
        ({"packages": ["peft<0.45"]}, {"packages": {"peft": "0.45.0.dev0"}}, False),
        ({"packages": ["peft<0.45"]}, {}, False),
    ],
)
def test_holds(arguments, situation, holds):
    if "cc" in situation:
        situation = {**situation, "cc": Capability(*situation["cc"])}
    assert Condition.parse(arguments).holds(Situation(**situation)) is holds


@pytest.mark.parametrize(
    "arguments",
    [
        {"cc": "=>7"},
        {"cc": "75"},
        {"memory": 8},
        {"memory": "8"},
        {"count": 0},
        {"count": "2"},
        {"prefetch": 0},
    ],
)
def test_a_value_that_means_nothing_is_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        Condition.parse(arguments)
