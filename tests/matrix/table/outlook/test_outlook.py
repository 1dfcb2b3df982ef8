"""The outlook's rules, from records that the real writer wrote."""

import dataclasses
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix._answers.advise.checked import checked_text
from gpumatrix._compat import FEATURES, needs_for, torch_builds
from gpumatrix._table import (
    FAULTS,
    FEATURE_WORDS,
    PROSPECTS,
    PUBLISHED_FILE,
    checked_stack,
    experience_of,
    load_table,
    published_experience,
)
from gpumatrix._table.outlook.features import FEATURES as OUTLOOK_FEATURES
from gpumatrix._table.outlook.from_runs import outlook_of
from gpumatrix._table.outlook.question import Question
from pytest_gpumatrix._core.facts import resolve_gpu
from pytest_gpumatrix._core.records import HUB_KERNELS_OFF, Package, Setback
from pytest_gpumatrix._emulation import parse_profile
from tests.support import records
from tests.support.records import H100, failed, gpu_check, passed, skipped, write_record
from tools.publish_experience import published_lines

STACK = {
    "torch": Package("2.11.0", "13.0"),
    "transformers": "5.17.0",
    "bitsandbytes": "0.50.2",
    "peft": "0.21.0",
    "accelerate": "1.15.0",
}
NAMES = ("qlora-training", "paged-optimizers", "torch-compile", "flash-attention", "multi-gpu", "bf16")
CHECKS = [gpu_check(f"t.py::{name}", name) for name in NAMES] + [gpu_check("t.py::more", "qlora-training")]
GIB = 2**30


@pytest.fixture
def ran(tmp_path, monkeypatch):
    """Writes a run on an H100 in which each check passes, but for the results given."""

    def write(profile=None, *changed, peak=GIB, packages=None, **fields):
        if profile:
            monkeypatch.setitem(records.PROFILES, profile, parse_profile(profile))
        results = {check.id: passed(check.id, peak_memory=peak) for check in CHECKS}
        results.update({result.check: result for result in changed})
        stack = {**STACK, **(packages or {})}
        fields = {"cards": [H100], "suite_name": "gpumatrix", "stack": str(packages), **fields}
        write_record(tmp_path, results.values(), checks=CHECKS, packages=stack, profile=profile, **fields)

    return write


@pytest.fixture
def checked(tmp_path):
    def answer(card, os="linux"):
        return checked_stack(experience_of(load_table([tmp_path])), needs_for([resolve_gpu(card)], os))

    return answer


def test_a_simulation_can_rule_a_feature_out_and_never_makes_one_expected(ran, checked, tmp_path):
    simulated = dataclasses.replace(parse_profile("T4"), simulated=True)
    run = {"checks": CHECKS, "packages": STACK, "cards": [records.T4], "suite_name": "gpumatrix"}
    write_record(tmp_path, [failed("t.py::more"), passed("t.py::torch-compile")], profile=simulated, **run)

    features = checked("T4").features

    assert (features["qlora-training"].outlook, features["torch-compile"].outlook) == ("no", "unknown")
    assert "on a simulated Tesla T4, with no GPU" in features["qlora-training"].why
    assert "was clear" in features["torch-compile"].why
    ran("T4")
    assert checked("T4").features["qlora-training"].outlook == "expected"


def test_a_library_that_does_not_import_beside_a_real_card_rules_out_what_rests_on_it(ran, checked, tmp_path):
    ran("P40")
    setback = Setback("stack", "bitsandbytes does not import: it ends the interpreter", module="bitsandbytes")
    write_record(tmp_path, packages=STACK, cards=[records.P40], suite_name="gpumatrix", setback=setback)

    features = checked("P40").features

    assert (features["qlora-training"].outlook, features["bf16"].outlook) == ("no", "expected")
    assert "does not import" in features["qlora-training"].why


def test_an_emulated_pass_is_expected_and_names_each_difference(ran, checked):
    ran("P40")

    stack = checked("P40", "windows")

    assert stack.packages["torch"] == "2.11.0+cu126"
    assert stack.features["qlora-training"].outlook == "expected"
    why = stack.features["qlora-training"].why
    assert "emulated Tesla P40 on a real H100, with torch's CUDA 13.0 build, on Linux" in why
    assert "not run on a real Tesla P40 on Windows" in why
    assert "not scanned: torch 2.11.0+cu126" in why


def test_only_the_very_builds_on_that_capability_and_os_work(ran, checked):
    ran()

    outlooks = {os: checked("H200", os).features["bf16"].outlook for os in ("linux", "wsl", "windows")}

    assert outlooks == {"linux": "works", "wsl": "expected", "windows": "expected"}
    assert checked("GH200").features["bf16"].outlook != "works"
    assert checked("RTX 4090").features["bf16"].outlook == "unknown"


def test_a_hardware_floor_stands_apart_from_a_fault(ran, checked):
    ran("P40", failed("t.py::more", "RuntimeError: dtype"))

    features = checked("P40").features

    assert (features["flash-attention"].outlook, features["flash-attention"].is_hardware_limit) == (
        "no",
        True,
    )
    assert (features["qlora-training"].outlook, features["qlora-training"].is_hardware_limit) == ("no", False)
    assert "RuntimeError: dtype" in features["qlora-training"].why


@pytest.mark.parametrize(
    ("card", "outlook", "is_slow"),
    [("M40", "no", False), ("P40", "expected", True), ("T4", "expected", True), ("A100", "expected", False)],
)
def test_bf16_is_slow_before_ampere_and_refused_only_by_maxwell(ran, checked, card, outlook, is_slow):
    ran(card, packages={"bitsandbytes": "0.47.0"})

    found = checked(card).features["bf16"]

    assert (found.outlook, found.is_slow, "runs slowly" in found.why) == (outlook, is_slow, is_slow)


def test_advice_that_rests_on_a_setting_includes_it(ran, checked):
    ran("P40", passed("t.py::more", notes=(HUB_KERNELS_OFF,), peak_memory=GIB))

    stack = checked("P40")

    assert stack.settings == ("USE_HUB_KERNELS=0",)
    assert [name for name, found in stack.features.items() if "=0" in found.why] == ["qlora-training"]
    assert "Set USE_HUB_KERNELS=0" in list(checked_text(stack, (), "Install:"))[2]


@pytest.mark.parametrize("cause", ["other", "deselected", "emulation"])
def test_a_feature_with_a_skipped_check_is_unknown(ran, checked, cause):
    ran("P40", skipped("t.py::more", cause))

    found = checked("P40").features["qlora-training"]

    assert (found.outlook, found.command.split()[-1]) == ("unknown", "qlora-training")


def test_the_words_say_why_a_run_gave_no_answer_and_how_memory_was_served(ran, checked):
    pinned = passed("t.py::paged-optimizers", pinned_memory=True, peak_memory=GIB)
    ran("P100", skipped("t.py::more", "emulation", "int8 products are in doubt"), pinned)

    features = checked("P100").features

    assert "gave no answer (int8 products are in doubt)" in features["qlora-training"].why
    assert "served from pinned host memory" in features["paged-optimizers"].why


@pytest.mark.parametrize(("peak", "outlook"), [(GIB, "expected"), (4 * GIB, "unknown"), (None, "unknown")])
def test_a_pass_must_fit_the_smallest_size_of_the_card(ran, checked, peak, outlook):
    ran("P40", peak=peak)
    assert checked("GTX 1060").features["qlora-training"].outlook == outlook


@pytest.mark.parametrize(("profile", "outlook"), [("P40", "expected"), ("pascal", "unknown")])
def test_the_drivers_share_counts_once(ran, checked, profile, outlook):
    ran(profile, peak=3 * GIB - 2**26)
    assert checked("GTX 1060").features["qlora-training"].outlook == outlook


def test_running_out_of_memory_counts_only_against_cards_that_are_no_larger(ran, checked):
    ran("P40", peak=2 * GIB)
    ran("GTX 1070", failed("t.py::more", "OutOfMemoryError", out_of_memory=True))

    assert checked("P40").features["qlora-training"].outlook == "expected"
    assert checked("GTX 1080").features["qlora-training"].outlook == "no"


def test_windows_borrows_neither_triton_nor_nccl_nor_prefetch(ran, checked):
    ran("RTX 3090")
    features = checked("RTX 3090", "windows").features
    assert [features[name].outlook for name in NAMES] == [
        "expected",
        "unknown",
        "no",
        "unknown",
        "no",
        "expected",
    ]

    ran("RTX 3090+no-prefetch", failed("t.py::paged-optimizers"))
    assert checked("RTX 3090", "wsl").features["paged-optimizers"].outlook == "no"
    assert checked("RTX 3090").features["paged-optimizers"].outlook == "expected"


def test_a_newer_card_needs_the_real_card_and_a_profile_with_its_shared_memory(ran, checked):
    ran()
    ran("A100")
    assert checked("RTX 5090").features["bf16"].outlook == "unknown"

    ran("RTX 4090")
    found = checked("RTX 5090").features["bf16"]
    assert found.outlook == "expected"
    assert "on a real H100 and as an emulated GeForce RTX 4090" in found.why


def test_the_versions_with_the_most_evidence_are_the_checked_ones(ran, checked):
    ran("M40")
    assert checked("GTX 980") is None  # 0.50.2 has no code for Maxwell

    ran("M40", packages={"bitsandbytes": "0.47.0"})
    ran("P40")
    assert checked("GTX 980").packages["bitsandbytes"] == "0.47.0"
    assert checked("GTX 980").features["qlora-training"].outlook == "expected"
    assert checked("P40").packages["bitsandbytes"] == "0.50.2"


def test_a_known_issue_outranks_an_emulated_pass(ran, checked):
    ran("T4", packages={"transformers": "4.57.6", "peft": "0.22.0"})
    assert "known issue" in checked("T4").features["qlora-training"].why


@pytest.mark.parametrize(
    "fields", [{"packages": {"bitsandbytes": Package("0.50.2", source="path:1")}}, {"suite_name": "mine"}]
)
def test_a_patched_build_or_another_suite_checks_no_release(ran, checked, fields):
    ran("P40", **fields)
    assert checked("P40") is None


def test_a_card_that_no_checked_build_serves_has_no_checked_stack(ran, checked):
    ran()
    assert checked("K80") is None


def test_each_feature_has_words():
    assert {*FEATURE_WORDS} <= {*FEATURES}
    assert {feature for runs in published_experience() for feature in runs.features} <= {*FEATURE_WORDS}


def test_the_wheel_carries_what_the_published_records_show():
    assert PUBLISHED_FILE.read_text(encoding="utf-8") == published_lines(), (
        "python -m tools.publish_experience"
    )


@settings(max_examples=60, deadline=None)
@given(
    card=st.sampled_from(["GTX 980", "GTX 1070", "V100", "T4", "RTX 3060", "H100", "B200", "RTX 5090"]),
    os=st.sampled_from(["linux", "windows", "wsl"]),
    seed=st.integers(),
)
def test_removing_evidence_never_improves_an_outlook(card, os, seed):
    """A fault that is taken away may uncover a pass, so there it must only not make one up."""
    whole, needs = published_experience(), needs_for([resolve_gpu(card)], os)
    stack, chance = checked_stack(whole, needs), random.Random(seed)
    versions = {**stack.packages, **stack.apart, "torch": stack.packages["torch"].partition("+")[0]}
    torch = next(b for b in torch_builds(needs) if (b.version, b.cuda) == (versions["torch"], stack.cuda))
    question = Question(needs, card, torch, versions)

    def keeping(keeps):
        return tuple(
            dataclasses.replace(
                runs, features={name: seen for name, seen in runs.features.items() if keeps(seen)}
            )
            for runs in whole
        )

    def is_fault(seen):
        return seen.status in (*FAULTS, "unsupported")

    fewer_passes = keeping(lambda seen: is_fault(seen) or chance.random() < 0.6)
    no_passes = keeping(lambda seen: is_fault(seen) and chance.random() < 0.6)
    for name, feature in OUTLOOK_FEATURES.items():
        if stack.features[name].is_too_small:
            continue  # no run has a say in that
        before = PROSPECTS.index(stack.features[name].outlook)
        assert PROSPECTS.index(outlook_of(fewer_passes, question, feature).outlook) <= before
        assert outlook_of(no_passes, question, feature).outlook in ("no", "unknown")
