from gpumatrix._execution.fitting import Answer, Run, Settings, as_json, as_text
from gpumatrix._execution.fitting.settings import Model
from pytest_gpumatrix._emulation import parse_profile

GIB = 2**30
ASKED = Settings("lora", dtype="bf16", seq=2048)
MODEL = Model("LlamaForCausalLM", 1_235_814_400, True, 4096, True)


def answer(run, change=None):
    return Answer(parse_profile("RTX 3060 10GB"), run, {"torch": "2.11.0"}, MODEL, change)


def test_the_bar_shows_the_parts_and_where_the_card_ends():
    parts = {"weights": 4 * GIB, "gradients": 2 * GIB, "optimizer": 0, "activations": 12 * GIB}
    change = Run(Settings("lora", dtype="bf16", seq=1024, checkpointing=True), "fits", peak_memory=8 * GIB)
    too_large = answer(Run(ASKED, "no", "", "", "work", 18 * GIB, 20 * GIB, parts), change)
    line, _, title, bar, legend, settings, _ = as_text("a\x1b[2J\nb", [too_large])
    assert line.endswith(
        "it takes 20.00 GiB. Fix: With --checkpointing --seq 1024 it fits, and takes 8.00 GiB."
    )
    assert title.startswith("a\\x1b[2J b (LlamaForCausalLM, 1.24 billion parameters)")
    assert bar == f"  [{'#' * 10}{'=' * 5}{'*' * 10}|{'*' * 20}{'-' * 5} 20.00 GiB of 10.00 GiB"
    assert "optimizer" not in legend and "computing in bf16" in settings


def test_a_refusal_has_its_reason_and_no_figures():
    refused = answer(Run(ASKED, "no", "cuBLAS refuses it.", "Use fp16."))
    assert next(as_text("a", [refused])) == "GeForce RTX 3060 10GB: no. cuBLAS refuses it. Fix: Use fp16."
    found = as_json(refused)
    assert (found["allocated"], found["peak_memory"], found["parts"], found["memory"]) == (
        None,
        None,
        {},
        10 * GIB,
    )
