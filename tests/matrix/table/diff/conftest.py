import json

import pytest

from gpumatrix._cli.commands import main
from tests.support.records import write_record


class Sets:
    """Two folders of records, and the command on them."""

    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys

    def old(self, *results, **options):
        return write_record(self.root / "old", results, **options)

    def new(self, *results, **options):
        return write_record(self.root / "new", results, **options)

    def command(self, *words):
        self.status = main(["diff", *map(str, words)])
        out, self.error = self._capsys.readouterr()
        return out

    def text(self, *words):
        return self.command(self.root / "old", self.root / "new", *words)

    def diff(self, *words):
        """The kinds that have changes, each with its number. `data` is the whole answer."""
        self.data = json.loads(self.text("--json", *words))
        self.verdicts = {entry["target"]: entry["verdict"] for entry in self.data["verdicts"]}
        self.notes = " | ".join(note for stack in self.data["stacks"] for note in stack["notes"])
        assert self.data["ok"] == (self.status == 0)
        others = ("ok", "summary", "stacks", "verdicts")
        return {kind: len(found) for kind, found in self.data.items() if kind not in others and found}


@pytest.fixture
def sets(tmp_path, capsys):
    return Sets(tmp_path, capsys)
