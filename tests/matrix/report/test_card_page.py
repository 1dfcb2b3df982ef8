"""The card's page of this repository's own site, as its owner reads it."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.model_sizes import small_table  # noqa: F401

pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 360, "height": 740}}
RUNS = Path(__file__).parents[3] / "reports" / "runs"
# Each capability on each OS: its line, its words as they are before anything is unfolded, and its results.
_EVERY_ANSWER = """async () => {
  const found = [];
  for (const card of Object.keys(index.archOf).filter((cc) => guide.cards[cc] !== undefined)) {
    for (const os of Object.keys(index.oses)) {
      history.replaceState(null, "", address({ card, os }, {}));
      await render();
      const text = (selector) => document.querySelector(selector)?.textContent ?? "";
      const listed = (kind) => [...document.querySelectorAll(`#runs .${kind} li a > :first-child`)].map((name) => name.textContent);
      found.push({
        name: `${card} ${os}`, line: text("#answer pre"), visible: byId("view").innerText, builds: text("#runs .controls"),
        hopeful: [...document.querySelectorAll(".chip.expected, .chip.works")].map((chip) => chip.dataset.feature),
        against: [...listed("unsupported"), ...listed("fails"), ...listed("limit")],
      });
    }
  }
  return found;
}"""  # noqa: E501


def test_no_card_s_page_contradicts_its_install_line(visit, published):
    answers = visit("", published).evaluate(_EVERY_ANSWER)

    assert sum(bool(answer["hopeful"]) for answer in answers) > 30
    for answer in answers:
        name, visible = answer["name"], answer["visible"]
        assert not re.search(r"dp4a|tensor_cores|int8-|multi-gpu|\{card\}|\d\.\d+\.\d or newer", visible), (
            name
        )
        assert "unsupported" not in visible, name
        if answer["line"].startswith("pip"):
            assert re.search("It needs (driver|a driver|a JetPack)", visible), name
        if answer["hopeful"]:
            assert not {*answer["hopeful"]} & {*answer["against"]}, name
            for package, version in re.findall(r"(\w+)==([\d.]+)", answer["line"]):
                assert not answer["builds"] or f"{package} {version}" in answer["builds"], name


@pytest.mark.usefixtures("small_table")
def test_a_card_s_page_gives_the_largest_models_at_its_own_sizes(visit, report, tmp_path):
    report(RUNS, "--stack", "newest-torch-2.11", "--page-only")
    page = visit("card=rtx+3060", tmp_path / "out", **PHONE)
    rows = page.locator("#models tbody tr")
    expect(rows).to_have_text(["8 GBMiddle 8BTiny 1B", "12 GBMiddle 8BMiddle 8B"])
    expect(page.locator("#models")).to_contain_text("QLoRA: batch 1, 512 tokens, rank 16")
    expect(page.locator("#models pre").last).to_contain_text(
        "fit MODEL --gpu 'GeForce RTX 3060 12GB' --method"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.evaluate("go({ card: 'GT 1030' })")

    expect(rows).to_have_text(["2 GBTiny 1Bnot even Tiny 1B"])
    expect(page.locator(".outlook > .limit")).to_contain_text("Not even Tiny 1B fits in 2 GB")
    expect(page.locator(".chip.expected[data-feature=qlora-training]")).to_have_count(0)


def test_a_k80_is_told_one_thing(visit, published):
    answer = visit("card=k80", published).locator("#answer")

    expect(answer.get_by_text("It needs driver 450.80.02 or newer")).to_be_visible()
    expect(answer.locator("pre").first).not_to_contain_text("bitsandbytes")
    expect(answer.get_by_role("listitem").filter(has_text="QLoRA")).to_contain_text(
        "no release of bitsandbytes"
    )


def test_an_owner_who_must_keep_an_older_driver_gets_a_line(visit, published):
    page = visit("card=t4", published, **PHONE)
    expect(page.get_by_text("It needs driver 580 or newer").first).to_be_visible()

    page.get_by_text("If you must keep an older driver").click()

    expect(page.locator("#older strong")).to_have_text(
        ["From driver 525.60.13 on", "From driver 450.80.02 on"]
    )
    expect(page.locator("#older pre")).to_have_text([re.compile(r"2\.11\.0\+cu12"), re.compile(r"\+cu118")])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(("fold", "cell"), [("#runs", ".verdicts a"), ("#overview", "td > a")])
def test_closing_a_cell_leaves_the_page_as_it_was(visit, published, fold, cell):
    page = visit("card=p40", published, **PHONE)
    page.locator(f"{fold} > summary").click()
    link = page.locator(fold).locator(cell).nth(8)
    link.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    place = link.bounding_box()

    page.get_by_role("button", name="Close").click()

    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(link).to_be_focused()
    assert link.bounding_box() == place


def test_what_was_unfolded_stays_so_under_another_os(visit, published):
    page = visit("card=p40", published)
    page.get_by_text("The newest versions, untried").click()
    page.locator("#card-os").select_option("windows")

    expect(page.locator("#answer-title")).to_contain_text("Windows")
    expect(page.locator("#newest pre").first).to_be_visible()


@pytest.mark.parametrize(
    ("fragment", "column"),
    [("", "Turing 7.5"), ("stack=bnb-0.50.2", "Hopper 9.0"), ("card=4090", "Ada 8.9")],
)
def test_on_a_phone_the_table_opens_on_a_column_with_results(visit, published, fragment, column):
    page = visit(fragment, published, **PHONE)
    if "card" in fragment:
        page.locator("#overview > summary").click()
    page.locator(".overview").evaluate("table => scrollBy(0, table.getBoundingClientRect().top)")

    expect(page.get_by_role("columnheader", name=column, exact=True)).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize(
    ("stack", "line"),
    [
        ("bnb-0.42.0", "gpumatrix run --stack bnb-0.42.0 '--emulate=Tesla M40 12GB' -- "),
        ("maxwell-torch-2.11", "--packages torch==2.11.0+cu126 transformers==5.27.1 bitsandbytes==0.47.0 "),
    ],
)
def test_a_run_of_an_altered_wheel_gets_a_command_whose_packages_load_together(visit, published, stack, line):
    page = visit(f"stack={stack}&feature=paged-optimizers&arch=maxwell", published)
    reproduce = page.locator(".check[open] dt:text('Reproduce') + dd").first

    expect(reproduce).to_contain_text("as published has no library for this torch's CUDA 13.0")
    expect(reproduce.locator("pre")).to_contain_text(line)
    expect(reproduce.locator("pre")).not_to_contain_text(re.compile("cu130|torchvision|cupy"))


def test_a_release_without_gpu_code_adds_no_card(visit, published):
    page = visit("view=kernels&library=xformers&card=p40", published)

    expect(page.get_by_role("row", name="0.0.36").locator(".change")).to_have_text(
        "holds no GPU code from here on"
    )
    expect(page.locator(".for-card")).to_contain_text("xformers 0.0.30 is the last release with kernels")


@pytest.mark.parametrize("words", [[], ["--page-only"]])
def test_every_link_leads_to_a_file_and_the_page_says_how_to_get_the_command(visit, report, tmp_path, words):
    report(RUNS, "--stack", "bnb-0.50.2", *words)
    page = visit("", tmp_path / "out")
    if not words:
        page.get_by_text("Badges for this stack").click()
        page.wait_for_selector("img")
    targets = "all => all.map((each) => each.getAttribute('href') ?? each.getAttribute('src'))"
    files = {name for name in page.locator("a, img").evaluate_all(targets) if not name.startswith("#")}

    assert [name for name in files if not (tmp_path / "out" / name).is_file()] == []
    assert ("support.csv" in files) == (tmp_path / "out" / "support.csv").exists() == (not words)
    expect(page.get_by_text("To install gpumatrix")).to_be_visible()
