import contextlib
import io
from pathlib import Path

import pytest

from gpumatrix._cli.commands import main
from gpumatrix._report import END, START
from gpumatrix._report.publishing import publish
from tests.support.browser import browser, visit  # noqa: F401
from tests.support.projects import project  # noqa: F401
from tests.support.sample_runs import write_sample


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A folder with the sample records in `runs`, their outputs, and the terminal's in `terminal.txt`."""
    folder = tmp_path_factory.mktemp("sample")
    with contextlib.redirect_stdout(io.StringIO()) as terminal:
        publish([write_sample(folder / "runs")], folder)
    (folder / "terminal.txt").write_text(terminal.getvalue(), encoding="utf-8")
    return folder


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """The outputs of this repository's own records, with the README's table in `README.md`."""
    folder = tmp_path_factory.mktemp("published")
    (folder / "README.md").write_text(f"{START}\n{END}\n")
    runs = Path(__file__).parents[3] / "reports" / "runs"
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(["report", str(runs), "--out", str(folder), "--readme", str(folder / "README.md")]) == 0
    return folder


@pytest.fixture
def report(tmp_path):
    """Runs the command with `--out` set to `tmp_path / "out"`, and gives its exit status."""
    return lambda *words: main(["report", *map(str, words), "--out", str(tmp_path / "out")])
