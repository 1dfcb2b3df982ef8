import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from packaging.version import Version

from gpumatrix._answers.advise.advice import from_pypi_alone
from gpumatrix._answers.advise.recommendation import recommend
from gpumatrix._compat import is_confirmed
from gpumatrix._compat.catalogue.lookup import builds, find_build
from gpumatrix._compat.features import FEATURES
from gpumatrix._compat.releases import clashes, find_release
from pytest_gpumatrix._core.capability import CAPABILITIES
from pytest_gpumatrix._core.facts.cards import resolve_gpu
from pytest_gpumatrix._core.facts.condition import Situation
from pytest_gpumatrix._core.facts.faults import known_issues
from tests.support.fits import runs
from tests.support.stack import SUITE

CARDS = ["GTX 980", "GTX 1070", "P40", "V100", "T4", "RTX 3090", "H100", "RTX 5090"]
OSES = ["linux", "windows"]


def ruled_out(advice):
    return {feature for limit in advice.limits if limit.rules_out for feature in limit.features}


@pytest.mark.parametrize("os", OSES)
@pytest.mark.parametrize("card", CARDS)
def test_the_advised_builds_hold_kernels_and_go_together(card, os):
    cc, packages = resolve_gpu(card).cc, recommend(card, os).packages

    torch = find_build("torch", packages["torch"], os)
    assert runs(torch, cc) == "native"
    assert runs(find_build("bitsandbytes", packages["bitsandbytes"], os), cc, cuda=torch.cuda) == "native"
    assert Version(packages["bitsandbytes"]) >= Version("0.45")
    assert list(clashes(packages, os)) == []


@pytest.mark.parametrize("os", OSES)
def test_no_newer_confirmed_torch_holds_kernels(os):
    for cc in (
        cc for cc in CAPABILITIES if not cc.is_tegra and cc.arch not in ("kepler", "rubin") and cc != (12, 1)
    ):
        confirmed = (b for b in builds("torch") if b.os == os and is_confirmed(b))
        native = [Version(b.version) for b in confirmed if runs(b, cc) == "native"]
        if native:
            assert Version(recommend(cc, os, libraries=()).packages["torch"]).public == str(max(native))


@pytest.mark.parametrize("os", [*OSES, "wsl"])
@pytest.mark.parametrize(
    "options", [{"driver": "470"}, {"driver": "572.16"}, {"python": "3.9"}, {"python": "3.13"}]
)
def test_no_line_rests_on_a_guess_or_holds_an_unfit_bitsandbytes(os, options):
    advices = {card: recommend(card, os, **options) for card in ["GTX 750 Ti", "P100", *CARDS]}
    stacks = {resolve_gpu(card).cc: advice.packages for card, advice in advices.items() if advice.packages}

    assert len(stacks) >= 7
    for cc, packages in stacks.items():
        torch = find_build("torch", packages["torch"], os)
        assert is_confirmed(torch)
        assert runs(find_build("bitsandbytes", packages["bitsandbytes"], os), cc, cuda=torch.cuda) == "native"
        situation = Situation(os, cc, prefetch=False, packages=packages)
        assert [issue.id for issue in known_issues().values() if issue.condition.holds(situation)] == []


def test_a_build_that_may_not_exist_is_a_note_while_another_will_do():
    advice = recommend("RTX 5090", driver="572.16")

    assert advice.packages["torch"] == "2.11.0+cu128"
    assert "The newer torch 2.13.0+cu129 is known only from PyTorch's build settings" in advice.notes[0]


def test_a_build_that_may_not_exist_is_the_last_resort_and_says_so(monkeypatch):
    monkeypatch.setattr("gpumatrix._compat.confirmed._CONFIRMED", {"until": {}})

    assert recommend("P40").packages["torch"] == "2.7.1"
    assert "no confirmed build fits" in recommend("P40", "windows").notes[0]


def test_the_cuda_release_knows_the_card():
    assert recommend("B300", python="3.9").cuda == "12.9"
    assert recommend("B200", python="3.9").cuda == "12.8"


def test_a_build_of_pytorchs_index_is_pinned_by_its_label_beside_pypi():
    advice = recommend("P40", python="3.9")

    assert advice.install == (
        "pip install torch==2.8.0+cu126 transformers==4.57.6 bitsandbytes==0.48.2 peft==0.17.1 "
        "accelerate==1.10.1 --extra-index-url https://download.pytorch.org/whl/cu126"
    )
    assert "not scanned" in advice.evidence[0]
    assert from_pypi_alone(advice).packages["torch"] == "2.7.1"


def test_windows_never_gets_pypis_torch():
    advice = recommend("RTX 3090", "windows")

    assert "+cu" in advice.packages["torch"]
    assert from_pypi_alone(advice) is None
    assert "index-url" not in recommend("RTX 3090", "wsl").install


@pytest.mark.parametrize(
    ("driver", "cuda"), [("470.256.02", "11"), ("525.60.11", "11"), ("525", "12"), ("580", "13")]
)
def test_the_driver_bounds_the_cuda_release(driver, cuda):
    assert recommend("T4", driver=driver).cuda.partition(".")[0] == cuda


def test_an_old_torch_gets_libraries_of_its_time_and_numpy_1():
    packages = recommend("T4", python="3.8").packages

    assert (packages["torch"], packages["transformers"]) == ("2.4.1", "4.46.3")
    assert list(clashes({"torch": "2.2.2", "numpy": "2.0.0"}, "linux")) == [("torch", "numpy", "<2")]
    assert list(clashes({"torch": "2.3.1", "numpy": "2.0.0"}, "linux")) == []
    assert list(clashes({"torch": "2.3.1", "numpy": "2.0.0"}, "windows")) == [("torch", "numpy", "<2")]


@pytest.mark.parametrize(
    ("card", "options", "words"),
    [
        ("Tesla K10", {}, "from source with CUDA 10.2"),
        ("Jetson Orin Nano", {"driver": "540.4"}, "JetPack"),
        ("Jetson AGX Xavier", {}, "JetPack"),
        ("RTX 5090", {"driver": "550.54"}, "install driver 570 or newer"),
        ("P40", {"driver": "390"}, "to branch 580"),
        ("RTX 5090", {"python": "3.8"}, "use Python 3.1"),
    ],
)
def test_without_a_stack_it_says_why(card, options, words):
    advice = recommend(card, **options)

    assert (advice.install, advice.packages) == (None, {})
    assert words in advice.problem


def test_kepler_gets_no_bitsandbytes_and_is_told():
    advice = recommend("K80")

    assert advice.packages["torch"] == "2.3.1+cu118"  # later ones bring a cuDNN without Kepler
    assert "bitsandbytes" not in advice.packages
    assert "qlora-training" in ruled_out(advice)


def test_maxwell_gets_a_torch_whose_nccl_serves_it_where_that_is_wanted():
    unasked, asked = recommend("M40"), recommend("M40", features=["multi-gpu"])

    assert (unasked.packages["torch"], asked.packages["torch"]) == ("2.14.1+cu126", "2.10.0+cu126")
    assert "multi-gpu" in ruled_out(unasked) - ruled_out(asked)
    assert [note for note in unasked.notes if "--feature" in note] == [
        "torch 2.10.0 still supports several GPUs with this card; --feature multi-gpu advises it."
    ]


@pytest.mark.parametrize(("feature", "os"), [("torch-compile", "linux"), ("multi-gpu", "windows")])
def test_a_feature_that_no_torch_has_there_costs_no_release(feature, os):
    assert (
        recommend("P40", os, features=[feature]).packages["torch"] == recommend("P40", os).packages["torch"]
    )


@pytest.mark.parametrize(
    ("card", "python", "torch"),
    [
        ("GH200", "3.9", "2.8.0+cu129"),
        ("DGX Spark", "3.10", "2.14.1"),
        ("Orin", "3.10", "2.14.1+cu132"),
        ("Thor", "3.10", "2.14.1"),
    ],
)
def test_a_card_on_arm_gets_an_arm_build_with_cuda(card, python, torch):
    advice = recommend(card, python=python)

    assert advice.packages["torch"] == torch
    assert find_build("torch", torch, "linux", processor="aarch64").cuda == advice.cuda


def test_past_the_toolkit_table_no_driver_or_cuda_release_is_made_up():
    advice = recommend("rubin")

    assert advice.cuda == "13.4"
    assert from_pypi_alone(advice) is None
    assert "newer than branch 610 (which one is not known)" in " ".join(advice.notes)
    assert "may be too old" in " ".join(recommend("rubin", driver="615").notes)


def test_the_limits_follow_the_card():
    assert {"tf32", "flash-attention", "torch-compile"} <= ruled_out(recommend("P40"))
    assert ["bf16" in ruled_out(recommend(card)) for card in ("M40", "P40", "T4")] == [True, False, False]
    assert "tensor_cores" in ruled_out(recommend("GTX 1660")) - ruled_out(recommend("T4"))
    assert recommend("H100").limits == ()
    assert ("paged-optimizers",) in [limit.features for limit in recommend("H100", "wsl").limits]


def test_every_feature_of_the_suite_can_be_asked_for():
    source = "".join(file.read_text(encoding="utf-8") for file in SUITE.rglob("test_*.py"))
    named = set(re.findall(r'mark\.feature\("([^"]+)"\)', source))

    assert "qlora-training" in named
    assert named <= set(FEATURES)


def test_the_release_data_keeps_up_with_the_catalogue():
    assert [b.version for b in builds("bitsandbytes") if not find_release("bitsandbytes", b.version)] == []


@pytest.mark.slow
def test_the_pypi_lines_resolve_with_uv():
    advices = [recommend(card, os) for card in CARDS for os in OSES]
    on_pypi = filter(None, (from_pypi_alone(advice) if advice.indexes else advice for advice in advices))
    lines = {tuple(shlex.split(advice.install)[2:]) for advice in on_pypi}

    def resolve(pins):
        command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--python-version", "3.12"]
        command += ["--python-platform", "x86_64-manylinux_2_28", "--only-binary", ":all:"]
        return subprocess.run(command, input="\n".join(pins), capture_output=True, text=True, check=False)

    assert len(lines) >= 3
    with ThreadPoolExecutor() as pool:
        for pins, resolved in zip(lines, pool.map(resolve, lines), strict=True):
            assert set(pins) <= set(resolved.stdout.split()), resolved.stderr
