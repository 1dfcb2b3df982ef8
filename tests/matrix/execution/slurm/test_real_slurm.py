"""The whole, against real Slurm. The submitting side has no GPU, and each partition has its own driver."""

import os
import re
import signal

import pytest

from gpumatrix._base.config import NodeType
from gpumatrix._execution.slurm import scheduler
from tests.support.slurm import HARDWARE, cells, ran, rows, set_up
from tools.slurm import cluster as private_slurm

pytestmark = pytest.mark.slow
ONE_JOB = ("run", "--slurm", "--stack", "one", "--node-type", "old")


@pytest.fixture(scope="module")
def daemons():
    if problem := private_slurm.obstacle():
        (pytest.fail if os.environ.get("TEST_SLURM") == "1" else pytest.skip)(problem)
    with private_slurm.running() as cluster:
        yield cluster


@pytest.fixture
def slurm(daemons, project, fake_driver_folder, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(daemons.config))
    for partition, card in HARDWARE.items():
        daemons.equip(partition, {"LD_LIBRARY_PATH": fake_driver_folder, "FAKE_DRIVER_GPUS": card})
    set_up(project)
    yield daemons
    daemons.empty()


def hear_signals():
    """A background job starts with them ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def hold(project, slurm, job, *words):
    """Starts the command, and returns when that job is inside its second test."""
    project.write(f"hold-{job}", "")
    (project.root / f"holding-{job}").unlink(missing_ok=True)
    command = project.start(*words, preexec_fn=hear_signals)
    slurm.wait_until(lambda: (project.root / f"holding-{job}").exists() or command.poll())
    assert not command.poll(), command.communicate()[0]
    return command


def job_id(slurm, name):
    return re.search(rf"(\d+) gpumatrix-{name}-", slurm.ask("squeue", "--format=%i %j"))[1]


def assert_cut_off(project, stack, reason):
    found = cells(project, stack, "6.1")
    assert found["first"] == ("works", "")
    assert found["held"] == found["last"] == ("untested", reason)


def test_a_run_gives_the_local_table_also_after_a_cancelled_job(project, slurm, cards):
    command = hold(project, slurm, "2-pascal", "run", "--slurm")
    assert any(re.match(r"two on old: job \d+ is running", line) for line in command.stdout)
    slurm.ask("scancel", job_id(slurm, "two-old"))
    output = command.stdout.read()
    assert command.wait() == 1, output
    assert "two on old: incomplete: the job was cancelled" in output
    assert "No GPU was tested" not in output
    assert_cut_off(project, "two", "the job was cancelled")

    (project.root / "hold-2-pascal").unlink()
    ran(project)
    assert project.command("run", "--slurm", "--resume") == 0, project.output
    assert project.output.count("submitted as job") == 1
    assert ran(project) == ["2-pascal held"]
    assert project.command("run", "--slurm", "--records", "straight", "--out", "straight") == 0, (
        project.output
    )

    for card in HARDWARE.values():
        cards(card)
        assert project.command("run", "--records", "local", "--out", "local") == 0, project.output
    assert rows(project) == rows(project, "straight") == rows(project, "local")
    assert [cells(project, "two", cc)["last"][0] for cc in ("6.1", "9.0")] == ["fails", "works"]
    for record in project.records_folder.rglob("*.jsonl"):
        assert private_slurm.NODE not in record.read_text()


def test_a_job_outlives_a_log_out_and_ctrl_c_cancels_it(project, slurm):
    command = hold(project, slurm, "1-pascal", *ONE_JOB)
    command.send_signal(signal.SIGHUP)
    command.communicate(timeout=60)
    running = job_id(slurm, "one-old")

    command = project.start(*ONE_JOB, "--resume", preexec_fn=hear_signals)
    assert any(f"following job {running}" in line for line in command.stdout)
    command.send_signal(signal.SIGINT)
    output = command.communicate(timeout=60)[0]
    assert command.returncode == 1, output
    assert not slurm.ask("squeue", "--noheader")
    assert_cut_off(project, "one", "the job was cancelled")


def test_a_pre_empted_job_and_one_that_loses_its_node_keep_their_results(project, slurm):
    hold(project, slurm, "1-pascal", *ONE_JOB, "--detach").communicate(timeout=60)
    slurm.ask("sbatch", "--partition=urgent", "--exclusive", "--wrap=true")
    assert project.command("run", "--slurm", "--collect") == 1
    assert_cut_off(project, "one", "the job was pre-empted")

    hold(project, slurm, "1-pascal", *ONE_JOB, "--detach", "--resume").communicate(timeout=60)
    slurm.ask("scontrol", "update", f"nodename={private_slurm.NODE}", "state=down", "reason=test")
    slurm.ask("scontrol", "update", f"nodename={private_slurm.NODE}", "state=resume")
    assert project.command("run", "--slurm", "--collect") == 1
    assert_cut_off(project, "one", "the job lost its node")


def test_a_node_type_without_its_gpu_fails_and_a_refusal_is_shown(project, slurm):
    set_up(project, "[slurm.nodes.forgot-gres]\n[slurm.nodes.typo]\npartition = 'olt'")
    assert project.command("run", "--slurm") == 2
    assert re.search(r"typo: Slurm refused .* invalid partition specified: olt", project.output)
    assert "forgot-gres: nothing ran there: the job found no GPU" in project.output
    assert slurm.ask("squeue", "--noheader", "--states=all", "--sort=-i", "--format=%T").startswith("FAILED")
    assert not ran(project)


def test_an_option_reaches_slurm_as_it_is_written_and_outranks_a_variable(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("SBATCH_TIMELIMIT", "9")
    monkeypatch.setenv("SBATCH_JOB_NAME", "other")
    text = """a 'b' "c" \\d $(e) # f"""
    (folder := tmp_path / "it's a #folder").mkdir()
    node = NodeType("any", {"comment": text, "time": "7", "hold": True})

    job = scheduler.submit(print, node, "ours", folder, folder)

    assert slurm.ask("squeue", "-h", "-j", job, "--format=%j|%l|%k|%Z") == f"ours|7:00|{text}|{folder}"
