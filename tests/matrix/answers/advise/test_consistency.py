"""No card's advice contradicts itself, whatever its OS, driver or Python."""

import re
from dataclasses import replace

import pytest
from packaging.version import Version

from gpumatrix._answers.advise import advise, as_text, with_runs
from gpumatrix._compat import needs_for, release_runs_on
from gpumatrix._table import FEATURE_WORDS
from pytest_gpumatrix._core.facts import all_models, parse_driver, resolve_gpu

CARDS = {card.cc: card for card in all_models()}.values()
SETTINGS = [{}, {"os": "windows"}, {"driver": Version("470")}, {"python": "3.10"}]
_IDS = [name for name in FEATURE_WORDS if "-" in name] + ["dp4a", "tensor_cores"]


def advice_for(card, **settings):
    return with_runs(advise(replace(needs_for([card], "linux"), **settings)), None)


@pytest.mark.parametrize("card", CARDS, ids=lambda card: str(card.cc))
def test_the_first_line_serves_the_card_and_the_rest_agrees(card):
    for settings in SETTINGS:
        advice = advice_for(card, **settings)
        text = "\n".join(line for line in as_text(advice) if "--feature" not in line and " -k " not in line)
        assert [name for name in _IDS if re.search(rf"(?<![\w-]){name}[,:]", text)] == []
        assert not re.search(r"driver \d+\.\d+\.\d\b", text)
        if not (checked := advice.checked):
            continue
        host = advice.needs.host(card, checked.cuda)
        assert release_runs_on("bitsandbytes", checked.packages["bitsandbytes"], host).usable
        assert [name for name, found in checked.features.items() if "known issue" in found.why] == []
        assert "simulated" not in checked.features["cuda-kernels"].why


@pytest.mark.parametrize("os", ["linux", "windows"])
@pytest.mark.parametrize("name", ["P40", "T4", "H100", "RTX 5090"])
def test_a_line_for_an_older_driver_is_what_that_driver_is_advised(name, os):
    card = resolve_gpu(name)
    lines = advice_for(card, os=os).older_drivers

    assert lines
    for older in lines:
        asked = advice_for(card, os=os, driver=parse_driver(older.driver))
        assert older.is_checked == bool(asked.checked)
        assert older.install == (asked.checked.install if asked.checked else asked.install)


def test_a_driver_is_written_as_nvidia_writes_it():
    text = "\n".join(as_text(advice_for(resolve_gpu("K80"))))

    assert "driver 450.80.02 or newer" in text
    assert str(parse_driver("535.104.05")) == "535.104.05"


def test_a_driver_that_has_dropped_the_card_is_said_before_any_line():
    text = "\n".join(as_text(advice_for(resolve_gpu("P40"), driver=parse_driver("590.44"))))

    assert "go back to branch 580" in text.partition("pip install")[0]
