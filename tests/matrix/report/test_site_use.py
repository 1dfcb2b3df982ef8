"""What a reader does on the site: the forms, the filter, a cell, and the tables of releases."""

import re

import pytest
from playwright.sync_api import expect

from gpumatrix._report import publish
from pytest_gpumatrix._core.records import Package
from tests.support.records import H100, failed, gpu_check, passed, scan, skipped, write_record

pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 360, "height": 740}}
FIRST, BROKEN = "test_int8.py::test_a_deselected", "test_int8.py::test_broken"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A fault under a profile in a build that lacks the card, a patched stack, and llama.cpp apart."""
    folder = tmp_path_factory.mktemp("small")
    versions = {"torch": "2.11.0+cu130", "bitsandbytes": "0.42.0"}
    run = {"cards": [H100], "suite_name": "gpumatrix"}
    checks = [gpu_check(check, "int8-inference") for check in (FIRST, BROKEN)]
    checks += [
        gpu_check("test_4bit.py::test_it", "4bit-inference"),
        gpu_check("t.py::test_it", "bitsandbytes"),
    ]
    write_record(folder, [passed(check.id) for check in checks], checks=checks, packages=versions, **run)
    as_pascal = {"checks": checks, "profile": "pascal", "kernels": scan(torch={"6.1": "no"}), **run}
    write_record(folder, [skipped(FIRST, "deselected"), failed(BROKEN)], packages=versions, **as_pascal)
    patched = {**versions, "bitsandbytes": Package("0.42.0", source="path:38f72f69a8d0")}
    write_record(folder, [passed(FIRST), passed(BROKEN)], stack="a-patch", packages=patched, **as_pascal)
    llama = gpu_check("llama/test_lora.py::test_offload", "llama-cpp-offload", kernels=["llama-cpp-python"])
    write_record(
        folder,
        [passed(llama.id)],
        checks=[llama],
        stack="llama",
        packages={"llama-cpp-python": "0.3.36"},
        **run,
    )
    publish([folder], folder)
    return folder


def test_a_card_that_was_typed_and_not_entered_goes_along(visit):
    page = visit("card=p40")
    page.get_by_label("Your card").fill("rtx 3090")
    page.locator("#card-os").select_option("windows")
    expect(page.locator("#answer-title")).to_have_text("GeForce RTX 3090 Ampere 8.6, Windows")
    page.get_by_label("Your card").fill("gtx 1070")
    page.get_by_label("Your card").press("Escape")
    page.get_by_role("link", name="Kernels", exact=True).click()
    expect(page.locator(".for-card")).to_contain_text("GeForce GTX 1070: torch 2.14.1 is the last release")
    page.get_by_role("link", name="Toolkits").click()
    expect(page.locator(".for-card")).to_contain_text("GeForce GTX 1070: CUDA 8.0 to 12.9 builds for it")


def test_wsl_and_an_unknown_os_are_never_taken_for_linux_in_silence(visit):
    page = visit("card=p40&os=wsl")
    expect(page.locator("#answer-title")).to_contain_text("WSL")
    expect(page.locator("#view")).to_contain_text("Nobody has run this stack on WSL")
    expect(page.locator(".overview")).to_have_count(0)
    expect(visit("os=haiku").locator(".notice").first).to_have_text(
        'This table has no OS "haiku". It shows Linux.'
    )


def test_a_card_that_nobody_ran_starts_on_a_stack_of_releases(visit, small):
    expect(visit("card=gtx+1070&os=windows", small).locator("#stack")).to_have_value("main")


def test_the_filter_knows_the_words_that_people_use(visit, small):
    page = visit("stack=main", small)
    rows = {"8-bit": "int8-inference", "4-bit": "4bit-inference"}
    for typed, row in (rows | dict.fromkeys(("llama.cpp", "GGUF"), "llama-cpp-offload")).items():
        page.get_by_label("Filter").fill(typed)
        expect(page.locator(".overview tbody th")).to_have_text([row])
    page.get_by_role("link", name="works measured").click()
    expect(page.get_by_role("dialog")).to_contain_text("stack llama")


def test_a_cell_opens_on_its_failure_and_the_open_check_is_in_the_address(visit, small):
    page = visit("stack=main&feature=int8-inference&arch=pascal", small)
    expect(page.locator(".check[open] > summary")).to_have_text([re.compile(BROKEN)])
    expect(page.locator(".check[open] .finding").first).to_contain_text("wrong result")
    page.locator("summary", has_text=FIRST).first.click()
    again = visit(page.url.partition("#")[2], small)
    expect(again.locator(".check[open] > summary")).to_have_text([re.compile(FIRST)])


def test_a_local_build_gets_no_command_that_would_install_a_release(visit, small):
    drawer = visit("stack=a-patch&feature=int8-inference&arch=pascal", small).get_by_role("dialog")
    expect(drawer).to_contain_text("a local build of bitsandbytes, which no index serves")
    expect(drawer).not_to_contain_text("gpumatrix run")


def test_on_a_phone_the_focus_stays_in_sight_and_no_name_breaks(visit, small):
    page = visit("stack=main&card=h100", small, **PHONE)
    name = page.get_by_role("rowheader", name="bitsandbytes").locator("div")
    assert name.evaluate("box => box.offsetHeight < 1.5 * parseFloat(getComputedStyle(box).lineHeight)")
    page.locator(".overview td > a", has_text="works").first.focus()
    for _ in range(5):
        page.keyboard.press("ArrowLeft")
        pinned = page.locator(".overview tbody th").first.bounding_box()
        assert page.locator("a:focus").bounding_box()["x"] >= pinned["x"] + pinned["width"]


def test_kernels_on_windows_mark_the_release_where_pascal_lost_its_last_build(visit):
    page = visit("view=kernels&os=windows", **PHONE)
    expect(page.get_by_role("row", name="2.15.0")).to_contain_text("6.1, 7.0 from every build")
    expect(page.get_by_role("row", name="2.14.1")).to_contain_text("only from PyTorch's index: cu126")
    page.locator(".kernel-table").scroll_into_view_if_needed()
    expect(page.get_by_role("columnheader", name="6.1 Pascal")).to_be_in_viewport()
    expect(page.get_by_role("columnheader", name="3.0 Kepler")).not_to_be_in_viewport()


def test_kernels_cover_the_other_libraries_and_arm(visit):
    page = visit("view=kernels&card=gh200")
    expect(page.get_by_label("Processor")).to_have_value("aarch64")
    expect(page.locator(".for-card")).to_contain_text("serves it")
    page = visit("view=kernels&card=gtx+980&library=nvidia-nccl-cu12")
    expect(page.locator(".for-card")).to_contain_text(re.compile(r"2\.27\.\d+ is the last release"))
    page.get_by_label("Library").select_option("flash-attn")
    expect(page.locator("#view")).to_contain_text("FlashAttention 2 needs compute capability 8.0")


def test_the_timeline_and_a_card_s_page_agree_on_what_has_no_kernels(visit):
    expect(visit("card=gtx+780").locator("#answer")).to_contain_text("no torch since 1.13.0")
    torch = visit("view=timeline").get_by_role("region", name="Releases of torch")
    expect(torch.get_by_role("row", name="Kepler 3.5")).not_to_contain_text("has kernels")


def test_a_project_s_own_suite_gets_its_results_and_no_outlook(visit, report, tmp_path):
    report(write_record(tmp_path, [failed("tests/test_mine.py::test_it")], cards=[H100], profile="pascal"))
    page = visit("card=p40", tmp_path / "out")
    expect(page.locator(".outlook")).to_have_count(0)
    page.locator(".verdicts > .fails").get_by_role("link").click()
    drawer = page.get_by_role("dialog")
    expect(drawer).to_contain_text("pytest --gpumatrix-isolate --gpumatrix-emulate=pascal tests/test_mine.py")
    expect(drawer).not_to_contain_text("gpumatrix check")
