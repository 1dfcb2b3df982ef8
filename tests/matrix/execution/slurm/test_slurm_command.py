"""The login node's logic and the job's, with fake Slurm commands."""

import os
import shutil

import pytest

from gpumatrix._base.config.reader import load_config
from gpumatrix._execution.runner import selection
from gpumatrix._execution.runner.suites import describe_suite
from gpumatrix._execution.slurm import hardware, watch
from gpumatrix._execution.stacks.workspace import Workspace
from pytest_gpumatrix._core.hardware.probing import probe
from pytest_gpumatrix._core.records.reader import read_record
from tests.support.driver import H100, P40
from tests.support.slurm import HARDWARE, NODES, cells, ran, set_up

ONE = ("run", "--slurm", "--detach", "--stack", "one")
ONE_JOB = (*ONE, "--node-type", "old")
COLLECT = ("run", "--slurm", "--collect")


@pytest.fixture
def configure(project, fake, cards):
    """Sets the project up as after a probe of each node type. The login node has a card of its own."""

    def with_nodes(nodes=NODES):
        set_up(project, nodes)
        cluster = load_config().cluster
        for node in cluster.nodes:
            cards(HARDWARE[node.name])
            hardware.remember(node, Workspace.under(cluster.folder or project.root), probe())
        cards("GeForce GTX 980,5.2,4096,0")

    with_nodes()
    return with_nodes


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(watch, "_LONGEST_PAUSE", 0.01)


def test_each_node_type_gets_its_own_plan_and_job(project, fake, configure, monkeypatch):
    planned_for, plan_stack = [], selection.plan_stack

    def watched(spec, machine, *others):
        planned_for.append((spec.name, str(machine.gpus[0].cc), os.environ["UV_PYTHON_INSTALL_DIR"]))
        return plan_stack(spec, machine, *others)

    monkeypatch.setattr(selection, "plan_stack", watched)
    configure(NODES.replace("[slurm]", "[slurm]\nfolder = '../team disk'"))
    assert project.command("run", "--slurm", "--detach") == 0
    shared = project.root.parent / "team disk" / ".gpumatrix"
    pythons = str(shared / "pythons")
    assert sorted(planned_for) == [(stack, cc, pythons) for stack in ("one", "two") for cc in ("6.1", "9.0")]
    assert [fake.option(job, "partition") for job in range(1, fake.count + 1)] == ["old", "old", "new", "new"]
    assert len(list(shared.glob("envs/*/bin"))) == 2
    assert not list(project.root.glob(".gpumatrix/envs/*/bin"))


def test_a_queued_job_is_not_submitted_again_and_nor_is_a_finished_one(project, fake, configure):
    assert project.command(*ONE_JOB) == 0
    assert "gpumatrix run --slurm --collect" in project.output
    assert project.command(*ONE_JOB, "--resume") == 0
    assert "following job 1" in project.output
    fake.run(1, FAKE_DRIVER_GPUS=P40)
    assert project.command(*COLLECT) == 0
    assert cells(project, "one", "6.1")["last"] == ("works", "")
    assert project.command(*ONE_JOB, "--resume") == 0
    assert "nothing left to do" in project.output
    assert fake.count == 1
    assert project.command(*COLLECT) == 2


@pytest.mark.parametrize(
    ("state", "log", "reason"),
    [
        ("TIMEOUT", None, "the job passed its time limit"),
        ("OUT_OF_MEMORY", None, "the job passed its memory limit"),
        ("", "*** JOB 1 ON secret7 CANCELLED AT 12:00 DUE TO PREEMPTION ***", "the job was pre-empted"),
        ("", None, "the job left the queue without a log"),
        ("FAILED", "secret7: python: No such file", "the job failed to start"),
        ("FAILED", None, "the job failed without a log"),
    ],
)
def test_the_reason_of_an_early_end_reaches_the_table(
    project, fake, configure, monkeypatch, state, log, reason
):
    monkeypatch.setattr(watch, "_FILE_LAG_SECONDS", 0.05)
    project.command(*ONE_JOB)
    fake.end(1, state, log)
    assert project.command(*COLLECT) == 1
    assert f"one on old: incomplete: {reason}" in project.output
    [(status, shown)] = cells(project, "one", "6.1").values()
    assert status == "untested"
    assert shown.startswith(reason)
    assert not any("secret7" in file.read_text() for file in project.records_folder.rglob("*.jsonl"))


def test_tests_edited_while_a_job_is_queued_are_recorded_as_they_ran(project, fake, configure):
    project.command(*ONE_JOB)
    project.write("tests/test_toy.py", "def test_other(gpu): gpu.confirm_use()")
    fake.run(1, FAKE_DRIVER_GPUS=P40)
    fake.end(1, "OUT_OF_MEMORY")
    assert project.command(*COLLECT) == 1
    assert "1 passed; the job passed its memory limit" in project.output
    [file] = project.records_folder.rglob("*.jsonl")
    assert read_record(file).run.suite == describe_suite(load_config())


def test_a_kill_for_the_jobs_memory_is_no_crash(project, fake, configure):
    project.write("tests/test_toy.py", "import os\ndef test_big(gpu): os.kill(os.getpid(), 9)")
    project.command(*ONE_JOB)
    fake.run(1, FAKE_DRIVER_GPUS=P40)
    fake.end(1, "OUT_OF_MEMORY")
    assert project.command(*COLLECT) == 1
    table = (project.root / ".gpumatrix/site/support.csv").read_text()
    assert "untested,,,it was killed when the job passed its memory limit" in table
    assert "crashes" not in table


def test_resume_tells_of_a_job_that_nobody_collected_and_submits_it_again(project, fake, configure):
    project.command(*ONE_JOB)
    fake.end(1, "NODE_FAIL")
    assert project.command(*ONE_JOB, "--resume") == 0
    assert "the job lost its node" in project.output
    assert "submitted as job 2" in project.output


@pytest.mark.parametrize(
    ("variables", "reason", "next_build"),
    [
        ({"FAKE_DRIVER_GPUS": ""}, "the job found no GPU", "Tesla P40"),
        ({"FAKE_DRIVER_GPUS": H100}, "it was built for Tesla P40", "H100"),
        ({"FAKE_DRIVER_GPUS": P40, "FAKE_DRIVER_CUDA": "11080"}, "it was built for Tesla P40", "CUDA 11.8"),
    ],
)
def test_a_job_on_the_wrong_hardware_runs_nothing(project, fake, configure, variables, reason, next_build):
    project.command(*ONE_JOB)
    fake.run(1, **variables)
    assert fake.read(1, "state") == ["FAILED"]
    assert project.command(*COLLECT) == 1
    assert f"one on old: untested: {reason}" in project.output
    assert not ran(project)
    project.command(*ONE_JOB, "--dry-run")
    assert next_build in project.output


def test_a_python_that_the_node_lacks_is_named(project, fake, configure):
    project.command(*ONE_JOB)
    shutil.rmtree(project.root / ".gpumatrix" / "envs")
    fake.run(1, FAKE_DRIVER_GPUS=P40)
    assert project.command(*COLLECT) == 1
    assert "bin/python, which must lie on a shared file system" in project.output


def test_only_set_up_lines_are_shell_and_one_that_fails_stops_the_job(project, fake, configure, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", "1")
    text = "a b'; touch injected; $(touch injected) #"
    configure(f"""
        [slurm]
        setup = ['X="it is set" # a comment', 'echo "$X" > set-up.txt']
        options = {{ exclusive = true, cpus_per_task = 4, mem = "1G" }}
        [slurm.nodes.old]
        account = "{text}"
        setup = "test -e no-such-module"
        options = {{ mem = false }}
    """)
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_MEM_PER_NODE", "SBATCH_ACCOUNT", "SBATCH_QOS"):
        monkeypatch.setenv(name, "1")
    project.command(*ONE_JOB)
    assert {"--exclusive", "--cpus-per-task=4", f"--account={text}"} <= set(fake.read(1, "arguments"))
    assert "--mem=1G" not in fake.read(1, "arguments")
    kept = [line for line in fake.read(1, "env") if line.startswith(("SLURM", "SBATCH", "CUDA_VIS"))]
    assert sorted(kept) == ["SBATCH_QOS=1", "SLURM_CONF=1"]
    assert os.environ["SBATCH_ACCOUNT"] == "1"
    fake.run(1, FAKE_DRIVER_GPUS=P40)
    assert project.command(*COLLECT) == 1
    assert "this set-up line failed: test -e no-such-module" in project.output
    assert (project.root / "set-up.txt").read_text() == "it is set\n"
    assert not list(project.root.parent.rglob("injected"))
    assert not ran(project)


def test_a_profile_runs_on_the_node_types_that_can_take_it_on(project, fake, configure):
    assert project.command(*ONE, "--emulate", "ampere") == 0
    assert "ampere: left out on old" in project.output
    assert (fake.count, fake.option(1, "partition")) == (1, "new")
    fake.end(1, "CANCELLED")
    project.command(*COLLECT)
    assert "one as ampere on new: incomplete" in project.output
    assert project.command(*ONE_JOB, "--emulate", "ampere") == 1


def test_a_dry_run_submits_and_builds_nothing(project, fake, configure):
    set_up(project, NODES.replace('"fast"', '"changed"'))
    assert project.command("run", "--slurm", "--dry-run") == 0
    assert "Node type old: Tesla P40" in project.output
    assert "Node type new: not seen yet" in project.output
    assert "sbatch --gres=gpu:1 --time=10:00 --partition=old" in project.output
    assert fake.count == 0
    assert not list(project.root.glob(".gpumatrix/envs/*/bin"))


def test_a_queued_probe_holds_up_no_other_node_type_and_ctrl_c_cancels_all(
    project, fake, configure, monkeypatch
):
    def ctrl_c(self):
        monkeypatch.setattr(watch.Watch, "wait", watch.Watch.look)
        raise KeyboardInterrupt

    set_up(project, NODES.replace('partition = "old"', 'partition = "busy"'))
    monkeypatch.setattr(watch.Watch, "wait", ctrl_c)
    assert project.command(*ONE) == 1
    assert [(fake.option(job, "partition"), fake.option(job, "time")) for job in (1, 2)] == [
        ("busy", "5"),
        ("new", "10:00"),
    ]
    assert fake.read(1, "state") == fake.read(2, "state") == ["CANCELLED"]


def test_collecting_a_run_that_died_while_it_submitted_is_incomplete(project, fake, configure, monkeypatch):
    def log_out(self):
        raise SystemExit

    set_up(project, NODES.replace('partition = "old"', 'partition = "busy"'))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(watch.Watch, "wait", log_out)
        project.command(*ONE_JOB)
    fake.run(1, FAKE_DRIVER_GPUS=P40)
    assert project.command(*COLLECT) == 1
    assert "not every job was submitted" in project.output


def test_a_refusal_and_an_outage_are_messages_and_lose_no_job(project, fake, configure, monkeypatch):
    project.command(*ONE_JOB)
    (fake.folder / "refusal").write_text("sbatch: error: Invalid account secret7")
    assert project.command(*ONE) == 1
    assert "one on new: untested: Slurm refused the job: sbatch: error: Invalid account" in project.output
    assert not any("secret7" in file.read_text() for file in project.records_folder.rglob("*.jsonl"))

    monkeypatch.setattr(watch, "_OUTAGE_SECONDS", 0.05)
    (fake.folder / "outage").touch()
    assert project.command(*COLLECT) == 1
    assert "Unable to contact slurm controller. The jobs go on" in project.output
    (fake.folder / "outage").unlink()
    assert project.command(*ONE_JOB, "--resume") == 0
    assert "following job 1" in project.output


@pytest.mark.parametrize(
    ("nodes", "words", "message"),
    [
        ("", ["--slurm"], "names no node type"),
        (NODES, ["--slurm"], "there is no sbatch"),
        (NODES, ["--detach"], "--detach needs --slurm"),
        (NODES, ["--slurm", "--collect", "--resume"], "cannot go with --resume"),
        (NODES, ["--slurm", "--node-type", "olt"], "old"),
        (NODES, ["--slurm", "--emulate", "pascall"], "--emulate"),
        ("[slurm]\nfolder = '50%j'", ["--slurm"], "cannot log to a path"),
        ("[slurm]\nfolder = '$NOT_SET_HERE/x'", [], "slurm.folder: $NOT_SET_HERE is not set"),
        ("[slurm]\npartiton = 'a'", [], "partition"),
        ("[slurm]\ntime = '2 hours'", [], "slurm.time: must be minutes"),
        ('[slurm.nodes.a]\ngres = "gpu\\nid"', [], "slurm.nodes.a.gres: must be one line"),
        ("[slurm.nodes.'../a']", [], "a node type's name"),
        ("[slurm]\noptions.wrap = 'id'", [], "slurm.options.wrap: cannot be set"),
        ("[slurm]\noptions.'-p x' = 'a'", [], "not the long name"),
    ],
)
def test_bad_input_is_refused(project, monkeypatch, nodes, words, message):
    set_up(project, nodes)
    monkeypatch.setenv("PATH", str(project.root))
    assert project.command("run", *words) == 2
    assert message in project.output
