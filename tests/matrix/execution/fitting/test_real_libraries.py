"""fit with a real CUDA build of torch, on simulated cards."""

import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from gpumatrix._execution import fitting
from pytest_gpumatrix._emulation import parse_profile
from pytest_gpumatrix._simulation import as_simulated
from tools.model_sizes.models import decoder

pytestmark = pytest.mark.slow
LLAMA = decoder("llama", 1024, 4, 8, 8, 4096, 32000)
PARAMETERS = 2 * 32000 * 1024 + 4 * (4 * 1024**2 + 3 * 1024 * 4096 + 2 * 1024) + 1024


@pytest.fixture
def python():
    return os.environ.get("TEST_CUDA_PYTHON") or pytest.skip("TEST_CUDA_PYTHON names no interpreter")


def fit(python, folder, config, options):
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    command = [sys.executable, "-m", "gpumatrix", "fit", folder, "--python", python, *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def runner(python, config, card):
    profile = as_simulated(parse_profile(card))
    return closing(
        fitting.Runner(fitting.ModelConfig("model", config), profile, fitting.own_environment(python))
    )


def test_a_model_that_does_not_fit_gets_its_need_and_a_change_that_ran(python, tmp_path):
    options = [
        "--gpu",
        "RTX 3060 3GB",
        "--gpu",
        "RTX 3060",
        "--method",
        "full",
        "--batch",
        "8",
        "--seq",
        "1024",
    ]
    ended = fit(python, tmp_path, LLAMA, [*options, "--json"])
    small, large = json.loads(ended.stdout)["cards"]
    assert (ended.returncode, small["verdict"], large["verdict"]) == (1, "no", "fits")
    assert large["model"]["parameters"] == PARAMETERS
    expected = {"weights": 2 * PARAMETERS, "gradients": 2 * PARAMETERS, "optimizer": 4 * PARAMETERS}
    assert {name: large["parts"][name] for name in expected} == pytest.approx(expected, rel=0.01)
    assert sum(large["parts"].values()) == large["allocated"] < large["peak_memory"] < large["memory"]
    assert small["allocated"] == pytest.approx(large["allocated"], rel=0.002)
    change = small["change"]
    assert change["verdict"] == "fits" and change["peak_memory"] < small["memory"] < small["allocated"]
    assert " ".join(change["options"]) in small["fix"] and change["settings"]["batch"] < 8


def test_runs_that_share_a_loaded_model_take_what_each_would_alone(python):
    asked = fitting.Settings("qlora", "4bit", "fp16", batch=2, seq=1024)
    with runner(python, LLAMA, "T4 4GB") as card:
        card.describe(asked)
        first = card.run(asked)
        saving = card.run(replace(asked, checkpointing=True))
        too_large = card.run(replace(asked, batch=64))
        again = card.run(asked)
    assert (first.verdict, saving.verdict, too_large.ran_out) == ("fits", "fits", "work")
    assert saving.allocated < 0.9 * first.allocated
    assert again.allocated == pytest.approx(first.allocated, rel=0.002)


def test_every_expert_is_trained_and_an_answer_is_generated(python):
    config = decoder("mixtral", 512, 2, 8, 8, 2048, 32000, num_local_experts=8)
    with runner(python, config, "T4") as card:
        model = card.describe(fitting.Settings("full"))
        trained, ran = (
            card.run(fitting.Settings(each, seq=256).completed(model, card.profile.cc))
            for each in ("full", "infer")
        )
    assert (trained.verdict, ran.verdict) == ("fits", "fits")
    assert trained.parts["optimizer"] == 8 * model.parameters
    assert ran.parts["weights"] == pytest.approx(2 * model.parameters, rel=0.02)


def test_a_build_without_code_for_the_card_is_no_fit(python, tmp_path):
    ended = fit(python, tmp_path, {"model_type": "bert", "num_hidden_layers": 1}, ["--gpu", "K80"])
    assert ended.returncode == 1
    assert ended.stdout.startswith("Tesla K80: no. ") and "no code for compute capability 3.7" in ended.stdout


def test_remote_code_is_refused_and_never_run(python, tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", encoding="utf-8")
    config = {"model_type": "bert", "architectures": ["OwnModel"], "auto_map": {"AutoConfig": "own.Config"}}
    ended = fit(python, tmp_path, config, ["--gpu", "T4"])
    [line] = ended.stderr.splitlines()
    assert ended.returncode == 2 and "runs no remote code" in line
    assert not (tmp_path / "ran").exists()


def test_a_batch_that_fits_only_without_padding_is_tight(python):
    config, asked = (
        decoder("llama", 1024, 4, 16, 4, 2816, 8000),
        fitting.Settings("full", None, "bf16", 2, 8192),
    )
    with runner(python, config, "RTX 3060 6GB") as card:
        card.describe(asked)
        run = card.run(asked)
    assert (run.verdict, run.reason) == ("tight", "A batch with padding runs out of memory.")
    assert run.peak_memory < 0.95 * card.profile.memory


def test_weights_that_text_does_not_train_make_full_training_unknown(python):
    text, vision = decoder("llama", 1024, 2, 8, 8, 4096, 32064), {"model_type": "clip_vision_model"}
    asked = fitting.Settings("full", None, "bf16", seq=64)
    with runner(
        python, {"model_type": "llava", "text_config": text, "vision_config": vision}, "RTX 3060"
    ) as card:
        assert card.describe(asked).takes_more
        run = card.run(asked)
    assert run.verdict == "unknown" and "vision_tower" in run.reason


def test_the_configs_beams_are_kept(python):
    bart, peaks = {"model_type": "bart", "encoder_layers": 1}, []
    asked = fitting.Settings(dtype="fp16", seq=1024, generated=16)
    for config in (bart, {**bart, "num_beams": 4}):
        with runner(python, config, "T4") as card:
            card.describe(asked)
            peaks.append(card.run(asked).parts["activations"])
    assert peaks[1] > 2 * peaks[0]


def test_libraries_that_do_not_start_give_no_verdict(python, tmp_path, monkeypatch):
    (tmp_path / "transformers.py").write_text("raise ImportError('it is broken')", encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    ended = fit(python, tmp_path, LLAMA, ["--gpu", "T4"])
    assert ended.returncode == 1
    assert ended.stdout.startswith(
        "Tesla T4: unknown. The libraries do not start: ImportError: it is broken."
    )
