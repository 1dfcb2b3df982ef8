"""A job learns of a kill for memory from its control group, before Slurm says anything."""

from types import SimpleNamespace

import pytest

from gpumatrix._execution.runner import Outcome
from gpumatrix._execution.slurm import on_node
from gpumatrix._execution.slurm.memory_kills import count_kills
from pytest_gpumatrix._core.records import Result, read_record
from tests.support.records import write_record


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/job_7/step_batch/task_0", "job_7/step_batch/memory.events"),
        ("5:cpu,cpuacct:/\n4:memory:/slurm/job_7\n0::/", "memory/slurm/job_7/memory.oom_control"),
    ],
    ids=["version-2", "version-1"],
)
def test_kills_are_read_from_the_control_group(tmp_path, groups, file):
    files = {"proc/self/cgroup": groups, f"sys/fs/cgroup/{file}": "oom_kill_disable 0\noom 5\noom_kill 2\n"}
    for name, text in files.items():
        assert count_kills(tmp_path) == 0
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert count_kills(tmp_path) == 2


@pytest.mark.parametrize(("counts", "outcome"), [([1, 2], "skipped"), ([1, 1], "crashed")])
def test_the_record_is_corrected_on_the_node(tmp_path, monkeypatch, counts, outcome):
    record = write_record(tmp_path, [Result("test_a.py::test_big", "crashed", 0, reason="killed by SIGKILL")])
    monkeypatch.setattr(on_node, "count_kills", iter(counts).__next__)
    monkeypatch.setattr(on_node, "execute", lambda *_: Outcome(0, "", record))
    for name in ("as_seen_by", "lack_of_gpu", "misfit", "_unshared"):
        monkeypatch.setattr(on_node, name, lambda *_: "")
    order = on_node.Order(None, None, None, (SimpleNamespace(label="main", builtin=True),))
    report = on_node.Report()
    on_node._run(None, order, None, report, tmp_path)
    assert [result.outcome for result in read_record(record).results] == [outcome]
    assert report.ran_out_of_memory == (outcome == "skipped")
