import pytest

from gpumatrix._execution.runner import whole_run
from tests.support.records import passed, write_record


@pytest.mark.parametrize(("box", "status"), [("attic", 1), ("laptop", 0), ("", 0)])
def test_a_named_box_that_had_a_gpu_and_finds_none_exits_1(project, monkeypatch, box, status):
    monkeypatch.setattr(whole_run, "run_matrix", lambda *_: [])
    monkeypatch.setattr("gpumatrix._cli.run.build_table", lambda *_: None)
    for name in ("attic", ""):
        write_record(project.records_folder, [passed("test_a.py::test_a")], box=name)
    assert project.command("run", "--here", f"--box={box}") == status
