"""The site in a real browser, opened from a file."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from gpumatrix._report.site import page as site_page
from pytest_gpumatrix._core.facts.cards import all_models, resolve_gpu
from tests.support.card_names import REFUSED, TYPED
from tests.support.hostile import write_hostile_record
from tests.support.sample_runs import DTYPE

pytestmark = pytest.mark.slow
CELL = "stack=mid-2023&feature=int8-training&arch=pascal"


def test_a_card_and_an_os_give_results_and_an_install_line(visit):
    page = visit()
    page.get_by_label("Your card").fill("1080ti")
    page.get_by_role("option", name="GeForce GTX 1080 Ti").click()
    answer = page.locator("#answer")
    expect(answer).to_contain_text("pip install torch==")
    expect(answer).to_contain_text("Not tested on this model. The results were measured on Tesla P40")
    expect(answer.locator(".verdicts > .works")).to_contain_text("int8-training")
    expect(answer.locator(".verdicts > .limit")).to_contain_text("bf16")
    expect(answer.locator(".verdicts > .fails")).to_have_count(0)
    page.locator("#card-os").select_option("windows")
    expect(answer).to_contain_text("Nobody has run this stack on Pascal 6.1")
    expect(answer.locator(".verdicts > .works")).to_have_count(0)


def test_a_build_that_dropped_the_card_is_told_apart_from_a_failure(visit):
    verdicts = visit("card=v100&stack=newest").locator(".verdicts")
    expect(verdicts.locator("> .unsupported")).to_contain_text("torch 2.11.0+cu130 holds no GPU code for 7.0")
    expect(verdicts.locator("> .unsupported")).to_contain_text("qlora-training")
    expect(verdicts.locator("> .works")).to_have_count(0)


def test_the_search_takes_names_as_people_type_them_and_never_guesses(visit):
    page = visit()
    answers = {
        "NVIDIA H100 80GB HBM3": "Measured on NVIDIA H100",
        "tesla p40": "Measured on Tesla P40",
        "v100": "Works under emulation",
        "sm_86": "Any Ampere 8.6 card",
        "rtx a6000": "Ampere 8.6",
        "rtx 6000": "does not name one card",
        "titan x": "does not name one card",
        "voodoo": "No card is called",
    }
    for typed, words in answers.items():
        page.get_by_label("Your card").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#view")).to_contain_text(words)
    expect(page.locator("#answer")).to_have_count(0)


def test_the_search_and_the_command_name_the_same_card(visit):
    names = [model.name for model in all_models()]
    endings = {" ".join(name.split()[start:]) for name in names for start in range(3)}
    dressed = {f"{label} {name.split()[-1]}" for name in names[::5] for label in ("GTX", "Quadro", "laptop")}
    typed = sorted({*endings, *dressed, *REFUSED, *(text for texts in TYPED.values() for text in texts)})
    found = visit().evaluate(
        "texts => texts.map(exactCard).map((card) => card && [card.cc, card.name])", typed
    )
    assert dict(zip(typed, found)) == {text: card_called(text) for text in typed}


def test_the_search_says_why_a_gpu_has_no_answer(visit):
    page = visit()
    for typed, words in REFUSED.items():
        page.get_by_label("Your card").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Your card")).to_have_attribute("value", typed)
        expect(page.locator(".ask .notice")).to_contain_text(words)


def test_the_search_takes_what_nvidia_smi_lists_and_keeps_the_uuid_out_of_the_address(visit):
    page = visit()
    first, second = "GPU 0: Tesla T4 (UUID: GPU-5c89852c)", "GPU 1: Tesla P40 (UUID: GPU-c6d4f1ef)"
    page.get_by_label("Your card").fill(first)
    page.keyboard.press("Enter")
    expect(page.locator("#answer-title")).to_contain_text("Tesla T4")
    assert page.url.endswith("#card=Tesla+T4")
    page.get_by_label("Your card").fill(f"{first} {second}")
    page.keyboard.press("Enter")
    expect(page.locator(".ask .hint a")).to_have_text(["Tesla T4", "Tesla P40"])
    assert "UUID" not in page.url


def card_called(text):
    try:
        name, cc = resolve_gpu(text)
    except ValueError:
        return None
    return [str(cc), str(cc) if name == f"{cc.arch.title()} {cc}" else name]


def test_filters_narrow_the_rows_and_survive_a_reload(visit):
    page = visit("stack=mid-2023")
    rows = page.locator(".overview tbody th")
    page.get_by_label("Filter").fill("int8")
    expect(rows).to_have_text(["int8-inference", "int8-training"])
    page.get_by_label("Show").select_option("problems")
    expect(rows).to_have_text(["int8-training"])
    page.reload()
    expect(rows).to_have_text(["int8-training"])
    page.get_by_label("Stack", exact=True).select_option("newest")
    expect(rows).to_have_count(0)


def test_a_cell_opens_to_its_evidence_under_a_url_of_its_own(visit):
    page = visit("stack=mid-2023")
    page.get_by_role("link", name="fails 1/2 measured").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    drawer = visit(page.url.partition("#")[2]).get_by_role("dialog")
    for words in (DTYPE, "Tesla P40", "bitsandbytes 0.39.0", "2026-01-01", "c10::Half != float", "Cause ("):
        expect(drawer).to_contain_text(words)
    expect(drawer).to_contain_text(f"bitsandbytes==0.39.0 peft==0.4.0 --emulate=pascal -- {DTYPE}")
    link = drawer.get_by_role("link").first
    expect(link).to_have_attribute("href", "https://github.com/bigcode-project/starcoder/issues/156")
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_an_untested_cell_invites_the_cards_owner(visit):
    drawer = visit("stack=legacy&feature=matmul&arch=ada").get_by_role("dialog")
    expect(drawer).to_contain_text("Do you have a card of Ada 8.9?")
    expect(drawer).to_contain_text("gpumatrix run --stack legacy")


def test_it_works_by_keyboard(visit):
    page = visit("stack=legacy&q=matmul")
    page.get_by_label("Your card").press_sequentially("p10")
    page.keyboard.press("Escape")
    expect(page.get_by_role("listbox")).to_be_hidden()
    page.get_by_label("Show").focus()
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("Pascal, Linux, stack legacy")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator("td > a:focus")).to_contain_text("works measured")
    assert "feature=" not in page.url


def test_kinds_of_evidence_differ_without_colour(visit):
    look = "mark => getComputedStyle(mark).borderStyle"
    page = visit("stack=mid-2023")
    marks = [page.locator(f".mark.{kind}:not(.aside)").first for kind in ("measured", "emulated", "reported")]
    assert len({mark.evaluate(look) for mark in marks}) == 3


def test_the_timeline_and_the_release_and_toolkit_tables(visit):
    page = visit("view=timeline")
    row = page.get_by_role("region", name="Releases of bitsandbytes").get_by_role("row", name="Pascal 6.1")
    row.get_by_role("link", name="fails (measured)").click()
    expect(page.get_by_role("dialog")).to_contain_text("bitsandbytes 0.39.0")
    expect(page.get_by_role("dialog")).to_contain_text("Fixed in bitsandbytes 0.45.0")
    page.get_by_role("button", name="Close").click()
    page.get_by_role("link", name="Kernels", exact=True).click()
    expect(page.get_by_role("row", name="2.8.0")).to_contain_text("dropped 5.0, 5.2, 6.0, 6.1")
    page.get_by_role("link", name="Toolkits").click()
    expect(page.get_by_role("row", name="ptxas 11.7")).to_contain_text("refused")


def test_the_overview_shows_without_javascript(visit):
    page = visit(java_script_enabled=False)
    expect(page.get_by_role("region", name="newest on Linux")).to_contain_text("emulated: works")
    expect(page.get_by_role("region", name="legacy on Linux")).to_contain_text("fails measured 6.0")


def test_side_files_load_from_a_file_address(visit, sample, report, tmp_path, monkeypatch):
    monkeypatch.setattr(site_page, "PAGE_LIMIT", 0)
    report(sample / "runs", "--stack", "mid-2023")
    assert len(list(tmp_path.glob("out/data/*.js"))) == 5
    expect(visit(CELL, tmp_path / "out").get_by_role("dialog")).to_contain_text("c10::Half != float")


def test_markup_in_a_record_or_an_address_stays_text(visit, report, tmp_path):
    report(write_hostile_record(tmp_path))
    page = visit("card=<img src=x onerror=alert(1)>&os=__proto__&view=constructor", tmp_path / "out")
    page.get_by_role("link", name="fails 1/2 measured").click()
    expect(page.get_by_role("dialog")).to_contain_text("</script><img src=x onerror=alert(1)>")
    expect(page.get_by_role("dialog")).to_contain_text("'\\''$(id)'\\''")
    expect(page.locator("img, a[href^='javascript']")).to_have_count(0)
    page.get_by_role("button", name="Close").click()
    page.get_by_role("link", name="Toolkits").click()
    expect(page.locator("#view")).to_contain_text("<img src=x")
    page.get_by_role("link", name="Timeline").click()
    page.get_by_role("link", name="fails (measured)").click()
    expect(page.get_by_role("dialog")).to_contain_text("<img src=x")
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize(
    ("fragment", "scheme", "width"),
    [
        ("card=p40&stack=mid-2023", "light", 1440),
        ("card=v100", "dark", 375),
        ("", "light", 375),
        ("view=kernels&card=p40", "dark", 375),
        (CELL, "dark", 375),
        ("view=toolkits", "light", 375),
    ],
)
def test_it_is_accessible_and_fits_the_screen(visit, fragment, scheme, width):
    page = visit(fragment, color_scheme=scheme, viewport={"width": width, "height": 800})
    violations = Axe().run(page).response["violations"]
    assert [(violation["id"], violation["nodes"][0]["html"]) for violation in violations] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("document.querySelector('dialog').scrollWidth") <= width
