"""What a card's size means for its advice."""

import json
import shlex

import pytest

from gpumatrix._cli import fit, main
from tests.support.model_sizes import small_table  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_table")


@pytest.fixture
def advise(capsys):
    def run(card, *words):
        assert main(["advise", "--gpu", card, "--os", "linux", *words]) == 0
        return capsys.readouterr().out

    return run


def test_each_size_of_a_card_has_its_largest_models(advise):
    models = json.loads(advise("RTX 3060", "--json"))["checked"]["largest_models"]

    assert [(each["gibibytes"], each["feature"], each["model"]) for each in models] == [
        (8, "4bit-inference", "Middle 8B"),
        (8, "qlora-training", "Tiny 1B"),
        (12, "4bit-inference", "Middle 8B"),
        (12, "qlora-training", "Middle 8B"),
    ]


def test_the_text_states_the_settings_and_a_command_for_other_models(advise, monkeypatch):
    text, asked = advise("A100"), []
    monkeypatch.setattr(fit, "run", lambda arguments: asked.append(arguments) or 0)

    assert "A100 80 GB, QLoRA: Huge 70B, the largest that was tried" in text
    assert "QLoRA: batch 1, 512 tokens, rank 16, gradient checkpointing." in " ".join(text.split())
    assert main(shlex.split(text.partition("with QLoRA: gpumatrix")[2].splitlines()[0])) == 0
    assert (asked[0].gpu, asked[0].method, asked[0].seq) == (["A100 80GB"], "qlora", 512)


def test_a_feature_that_holds_no_common_model_is_not_expected(advise):
    features = json.loads(advise("GT 1030", "--json"))["checked"]["features"]

    assert (features["qlora-training"]["outlook"], features["qlora-training"]["is_too_small"]) == ("no", True)
    assert "not even Tiny 1B fits in 2 GB" in features["qlora-training"]["why"]
    assert features["4bit-inference"]["outlook"] == "expected"


def test_a_card_that_is_too_small_in_one_size_says_which(advise):
    found = json.loads(advise("GTX 1050 Ti", "--json"))["checked"]["features"]["qlora-training"]

    assert (found["outlook"], "fits in 2 GB" in found["why"]) == ("expected", True)


@pytest.mark.parametrize("card", ["T4", "sm_86"])
def test_nothing_is_said_without_a_simulation_or_a_size(advise, card):
    assert "largest common model" not in advise(card)
