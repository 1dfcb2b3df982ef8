"""Each command on the published site works as printed, in an empty folder unless it asks for a checkout."""

import re
import shlex
import sys
from importlib import import_module
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from gpumatrix._cli import main
from gpumatrix._report.outlook_table import WELL_KNOWN_CARDS
from tests.support.driver import H100

pytestmark = pytest.mark.slow
CONFIG = Path(__file__).parents[3] / "gpumatrix.toml"
# Draws every cell that was run, one that was not, the cards and the toolkits, as the page's own views do.
_COLLECT = """async (cards) => {
  const found = new Set();
  const note = (...parts) => h("div", null, parts).querySelectorAll(".command pre").forEach((line) => found.add(line.textContent));
  for (const stack of index.stacks) {
    const data = await loadStack(stack);
    for (const [os, { groups }] of Object.entries(data.oses)) {
      for (const { arch, variant } of groups.filter(({ arch, wereRun }) => wereRun || ["cpu", "pascal"].includes(arch))) {
        for (const feature of data.features) note(cellDrawer(resolve({ stack, os, arch, variant, feature }), data).body);
      }
    }
  }
  for (const card of cards) {
    for (const os of Object.keys(index.oses)) {
      const place = resolve({ card, os });
      place.answer = answerFor(place.card, os);
      note(answerSection(place, await loadStack(place.stack)));
    }
  }
  return [...found];
}"""  # noqa: E501


@pytest.fixture
def commands(visit, published):
    return [
        shlex.split(line) for line in visit("", published).evaluate(_COLLECT, [*WELL_KNOWN_CARDS, "sm_75"])
    ]


def test_every_command_works_as_printed(commands, project, cards, monkeypatch):
    by_program = {}
    for words in commands:
        by_program.setdefault(" ".join(words[:2]), []).append(words)
    assert {"pip install", "gpumatrix run", "gpumatrix check", "gpumatrix advise"} <= by_program.keys()
    for words in by_program["pip install"]:
        pins = [word for word in words if "==" in word]
        labels = {str(Requirement(pin).specifier).partition("+")[2] for pin in pins} - {""}
        assert {word.rpartition("/")[2] for word in words if word.startswith("https:")} == labels
    for words in by_program["gpumatrix advise"][:3]:
        assert project.command(*words[1:]) == 0
    cards(H100)
    dry_run_each_stack([words for words in by_program["gpumatrix run"] if "--packages" in words], project)
    named = {words[3] for words in by_program["gpumatrix run"] if "--packages" not in words}
    assert named and all(f'[stacks."{name}"]' in CONFIG.read_text(encoding="utf-8") for name in named)
    for words in (words for words in commands if words[0] == "gpumatrix"):
        monkeypatch.setattr(import_module(f"gpumatrix._cli.{words[1]}"), "run", lambda arguments: 0)
        assert main(words[1:]) == 0


def dry_run_each_stack(commands, project):
    """Against empty wheels of those versions, with this Python, under all the profiles that are printed."""
    profiles = {}
    for words in commands:
        options = words[: words.index("--")] if "--" in words else words
        stack = tuple(word for word in options[1:] if not word.startswith("--emulate="))
        profiles.setdefault(stack, set()).update(set(options) - {"gpumatrix", *stack})
    for name, version in {tuple(word.split("==")) for stack in profiles for word in stack if "==" in word}:
        project.wheel(name.replace("-", "_"), version)
    for stack, emulations in profiles.items():
        words = list(stack)
        words[words.index("--python") + 1] = "{}.{}".format(*sys.version_info)
        assert project.command(*words, *sorted(emulations), "--dry-run") == 0, project.output
        assert ": cannot run here:" not in project.output
        assert project.output.count("job: ") == max(len(emulations), 1), project.output
        for name, version in (word.split("==") for word in stack if "==" in word):
            assert re.search(rf"{name} {re.escape(version.partition('+')[0])}\b", project.output)
