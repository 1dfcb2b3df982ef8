"""The site, the README's table and `advise` give a card the same answer."""

import contextlib
import io
import json
import re
from functools import cache

import pytest

from gpumatrix._cli import main
from gpumatrix._report.outlook_table import WELL_KNOWN_CARDS
from gpumatrix._table import FEATURE_WORDS

QUESTIONS = [(card, os) for os in ("linux", "windows") for card in WELL_KNOWN_CARDS]
_GROUPS = {"works": "works", "expected": "expected", "fails": "no", "limit": "no", "unknown": "unknown"}


@cache
def advised(card, os):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["advise", "--gpu", card, "--os", os, "--json"]) == 0
    return json.loads(printed.getvalue())


def part(folder, name):
    page = (folder / "index.html").read_text(encoding="utf-8")
    if inline := page.partition(f'id="part-{name}">')[2].partition("</script>")[0]:
        return json.loads(inline)
    return json.loads((folder / "data" / f"{name}.js").read_text().partition(f'"{name}",')[2][:-3])


def test_the_site_s_data_is_what_advise_says_word_for_word(published):
    cards = part(published, "cards")
    shared = cards["shared"]
    for card, os in QUESTIONS:
        advice = advised(card, os)
        name = advice["gpu"]["name"]
        answer = shared[shared[cards["cards"][name]][os]]
        checked = shared[answer["checked"]]
        assert checked["line"] == advice["checked"]["install"]
        assert shared[answer["newest"]]["line"] == advice["install"]
        on_site = {
            feature: (shared[number]["outlook"], shared[number]["why"].replace("{card}", name))
            for feature, number in zip(FEATURE_WORDS, checked["features"], strict=True)
        }
        features = advice["checked"]["features"]
        assert on_site == {feature: (said["outlook"], said["why"]) for feature, said in features.items()}


@pytest.mark.slow
def test_a_card_s_page_shows_the_line_and_one_verdict_for_each_feature(visit, published):
    page = visit("", published)
    verdicts = (
        "chips => chips.map((chip) => [chip.dataset.feature, chip.closest('.outlook > div').className])"
    )
    for card, os in QUESTIONS:
        advice = advised(card, os)
        page.evaluate("([card, os]) => go({ card, os })", [card, os])
        page.locator("#answer-title", has_text=advice["gpu"]["name"]).get_by_text(os.title()).wait_for()
        assert page.locator("#answer pre").first.text_content() == advice["checked"]["install"]
        shown = page.locator(".chips li").evaluate_all(verdicts)
        assert sorted((feature, _GROUPS[group]) for feature, group in shown) == sorted(
            (feature, said["outlook"]) for feature, said in advice["checked"]["features"].items()
        )
        assert "{card}" not in page.locator("#answer").text_content()


def test_the_readme_s_table_is_in_words_and_agrees_too(published):
    lines = (published / "README.md").read_text(encoding="utf-8").splitlines()
    headings, _, *rows = (line.strip("| ").split(" | ") for line in lines if line.startswith("|"))
    assert [row[0] for row in rows] == list(WELL_KNOWN_CARDS)
    columns = {
        feature: headings.index(words) for feature, words in FEATURE_WORDS.items() if words in headings
    }
    assert {"qlora-training", "int8-inference", "llama-cpp-offload"} <= columns.keys()
    for row in rows:
        features = advised(row[0], "linux")["checked"]["features"]
        for feature, column in columns.items():
            word = "slow" if features[feature]["is_slow"] else features[feature]["outlook"]
            assert re.sub("card too (old|small)", "no", row[column].strip("*")) == word
    assert rows[0][columns["bf16"]] == "card too old"


@pytest.mark.slow
def test_the_site_opens_with_the_readme_s_table(visit, published):
    lines = (published / "README.md").read_text(encoding="utf-8").replace("*", "").splitlines()
    in_readme = [line.strip("| ").split(" | ") for line in lines if line.startswith("|")][2:]
    cells = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim()))"
    page = visit("", published)
    on_site = page.locator(".glance tbody tr").evaluate_all(cells)
    assert on_site == [row[: len(on_site[0])] for row in in_readme]
    page.locator(".glance").get_by_role("link", name="P40").click()
    page.locator("#answer-title", has_text="Tesla P40").wait_for()


def test_the_first_page_stays_under_a_megabyte(published):
    assert (published / "index.html").stat().st_size < 10**6
