"""The searches, on a card whose memory is a formula."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix._execution.fitting import Run, Settings
from gpumatrix._execution.fitting.search import largest, smallest_change

TRAINING = Settings("full", dtype="bf16", batch=8, seq=2048)


def need(asked):
    weights = 25 if asked.quantize == "4bit" else 200 if asked.dtype == "fp32" else 100
    trained = {"infer": 0, "full": 100}.get(asked.method, asked.rank / 16)
    optimizer = trained * (0.5 if asked.optimizer == "adamw_8bit" else 2)
    activations = asked.batch * asked.seq / (500 if asked.checkpointing or not asked.trains else 50)
    return {"weights": weights, "gradients": trained, "optimizer": optimizer, "activations": activations}


def card(memory, refuses=lambda asked: False):
    def run(asked):
        parts = need(asked)
        total = sum(parts.values())
        if refuses(asked):
            return Run(asked, "no", "Refused.")
        if total > memory:
            return Run(asked, "no", ran_out="load" if parts["weights"] > memory else "work", parts=parts)
        return Run(asked, "tight" if total > 0.95 * memory else "fits", parts=parts)

    return run


def fix(asked, run):
    change = smallest_change(run(asked), "bf16", run)
    return change and " ".join(change.settings.options_against(asked))


@pytest.mark.parametrize(
    ("memory", "options"),
    [
        (500, "--checkpointing"),
        (320, "--checkpointing --optimizer adamw_8bit"),
        (283, "--checkpointing --optimizer adamw_8bit --batch 4"),
        (150, "--method lora --checkpointing"),
        (70, "--method qlora --checkpointing"),
        (31, "--method qlora --checkpointing --optimizer adamw_8bit --batch 1 --seq 1024"),
        (20, None),
    ],
)
def test_the_cheapest_changes_come_first_and_needless_ones_are_taken_back(memory, options):
    assert fix(TRAINING, card(memory)) == options


def test_a_change_that_the_card_refuses_is_passed_over():
    run = card(155, refuses=lambda asked: asked.optimizer == "adamw_8bit" or asked.checkpointing)
    assert fix(TRAINING, run) == "--method lora --batch 1"


def test_a_wide_type_and_a_high_rank_go_before_the_weights_are_quantized():
    assert fix(Settings("infer", dtype="fp32", seq=2048), card(150)) == "--dtype bf16"
    lora = Settings("lora", dtype="bf16", seq=128, checkpointing=True, optimizer="sgd", rank=1024)
    assert fix(lora, card(150)) == "--rank 128"


def test_a_tight_change_is_given_only_where_none_leaves_room():
    asked = Settings("infer", dtype="bf16", seq=128)
    assert smallest_change(card(26)(asked), "bf16", card(26)).verdict == "tight"
    assert fix(replace(asked, batch=64), card(110)) == "--batch 16"  # 32 would be tight


@pytest.mark.parametrize(
    ("asked", "changed", "options"),
    [
        (Settings("infer", "8bit"), Settings("infer", "4bit"), ["--quantize", "4bit"]),
        (Settings("lora"), Settings("qlora", "4bit"), ["--method", "qlora"]),
        (Settings("lora", "8bit"), Settings("qlora", "4bit"), ["--method", "qlora", "--quantize", "4bit"]),
    ],
)
def test_the_options_of_a_change_override_those_that_were_given(asked, changed, options):
    assert changed.options_against(asked) == options


@settings(derandomize=True, max_examples=60, deadline=None)
@given(memory=st.integers(90, 3000), most=st.integers(1, 700), tight=st.booleans())
def test_the_largest_batch_is_the_one_that_trying_all_would_give(memory, most, tight):
    asked, run = Settings("infer", dtype="bf16", seq=2048), card(memory)
    good = ("fits", "tight") if tight else ("fits",)
    fitting = [size for size in range(1, most + 1) if run(replace(asked, batch=size)).verdict in good]
    found = largest("batch", asked, most, run, tight=tight)
    assert (found.settings.batch if found.verdict in good else None) == max(fitting, default=None)


def test_the_longest_length_is_a_multiple_of_64_or_the_models_limit():
    asked = Settings("infer", dtype="bf16", seq=2048)
    assert largest("seq", asked, 100_000, card(110)).settings.seq == 4992
    assert largest("seq", asked, 1000, card(110)).settings.seq == 1000


def test_weights_that_do_not_fit_end_the_search_at_the_smallest_size():
    found = largest("batch", Settings("infer", dtype="bf16", seq=2048), 4096, card(50))
    assert (found.ran_out, found.settings.batch) == ("load", 1)
