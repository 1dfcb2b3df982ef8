"""Cards, workers and tests that do not see the same things."""

import pytest

from tests.support.driver import P40, RTX_3090

pytestmark = pytest.mark.usefixtures("launching")

OLD, NEW = "Tesla P40", "NVIDIA GeForce RTX 3090"
LOOKS = """
import os, pytest
from pytest_gpumatrix._core.hardware import probe
old = probe().gpus[0].cc.arch == "pascal"
"""


@pytest.mark.parametrize("order", [(P40, RTX_3090), (RTX_3090, P40)], ids=["old-first", "new-first"])
def test_each_model_runs_what_it_collects(run, cards, pytester, order):
    cards(*order)
    pytester.makepyfile(
        test_a=f"{LOOKS}if old: os._exit(0)\ndef test_dies(gpu): pass",
        test_b=f"{LOOKS}if old: pytest.skip('old', allow_module_level=True)\ndef test_skips(gpu): pass",
        test_c=f"{LOOKS}assert not old\ndef test_raises(gpu): pass",
    )
    source = f"{LOOKS}@pytest.mark.parametrize('n', range(2 - old))\ndef test_it(gpu, n): pass"
    ran = run(source, "--gpumatrix-isolate")
    on_old = {"test_dies": "crashed", "test_skips": "other", "test_raises": "failed"}
    on_old |= {"test_it[0]": "passed", "test_it[1]": "other"}
    assert ran.outcomes_by_card == {
        **{(name, OLD): outcome for name, outcome in on_old.items()},
        **{(name, NEW): "passed" for name in on_old},
    }
    ran.process.assert_outcomes(passed=6, skipped=2, errors=2)


def test_a_module_that_chooses_its_own_card_does_not_speak_for_another(run, cards):
    cards(RTX_3090, P40)
    source = "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '0'\ndef test_it(gpu): pass"
    ran = run(source, "--gpumatrix-isolate")
    assert ran.outcomes_by_card == {("test_it", NEW): "passed", ("test_it", OLD): "other"}


@pytest.mark.parametrize(
    ("second", "chosen", "outcome"), [(RTX_3090, "1", "other"), (P40, "1", "passed"), (P40, "-1", "other")]
)
def test_nor_does_it_without_isolation(run, cards, second, chosen, outcome):
    cards(P40, second)
    ran = run(f"import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '{chosen}'\ndef test_it(gpu): pass")
    assert ran.outcomes_by_card["test_it", OLD] == outcome


def test_files_outside_the_root_are_told_apart(run, pytester):
    pytester.makepyfile(test_a="def test_it(): assert False", test_b="def test_it(): pass")
    root = pytester.mkdir("root")
    ran = run(None, "--gpumatrix-isolate", f"--rootdir={root}", "test_a.py", "test_b.py")
    assert [(result.check, result.outcome) for result in ran.record.results] == [
        ("test_a.py::test_it", "failed"),
        ("test_b.py::test_it", "passed"),
    ]
