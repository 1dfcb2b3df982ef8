import json
from typing import NamedTuple

import pytest

from gpumatrix._cli.commands import main
from tests.support.index_server import index, serve_index  # noqa: F401


class Scanned(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def targets(self):
        return json.loads(self.out)["targets"]

    @property
    def target(self):
        (only,) = self.targets
        return only


@pytest.fixture
def scan(capsys):
    def run(*words):
        return Scanned(main(["scan", *map(str, words)]), *capsys.readouterr())

    return run
