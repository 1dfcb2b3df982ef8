import sys
import venv
from pathlib import Path

import pytest

from gpumatrix._base.errors import UserError
from gpumatrix._base.interpreter import inspect_interpreter


@pytest.mark.parametrize("given", ["app/venv", "app"])
def test_a_folder_stands_for_its_python_and_stays_untouched(tmp_path, monkeypatch, given):
    venv.create(tmp_path / "app" / "venv", symlinks=sys.platform != "win32")
    (tmp_path / "json.py").write_text("raise SystemExit('imported from the working folder')")
    monkeypatch.chdir(tmp_path)
    before = sorted(tmp_path.rglob("*"))

    found = inspect_interpreter(given)

    assert found.prefix.samefile(tmp_path / "app" / "venv")
    assert found.minor == f"{sys.version_info.major}.{sys.version_info.minor}"
    assert any(Path(entry).is_relative_to(found.prefix) for entry in found.search_path)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("given", "message"),
    [("missing", "no such interpreter"), (".", "holds no Python"), ("notes.txt", "cannot be run")],
)
def test_what_is_no_interpreter_is_named(tmp_path, given, message):
    (tmp_path / "notes.txt").write_text("hello")
    with pytest.raises(UserError, match=message):
        inspect_interpreter(tmp_path / given)
