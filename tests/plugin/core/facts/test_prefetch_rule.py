import pytest

from pytest_gpumatrix._core.capability import Capability, can_prefetch


@pytest.mark.parametrize(
    ("cc", "os", "answer"),
    [
        ("6.0", "linux", True),
        ("5.2", "linux", False),
        ("5.2", None, False),
        ("12.0", "windows", False),
        (None, "wsl", False),
        ("8.7", "linux", False),
        ("11.0", None, True),
        ("8.6", None, None),
        (None, "linux", None),
    ],
)
def test_where_a_card_can_prefetch(cc, os, answer):
    assert can_prefetch(cc and Capability.parse(cc), os) is answer
