"""Workflows cannot run here. So they are linted, their conditions evaluated, and their scripts run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gpumatrix._base.config.reader import load_config
from gpumatrix._execution.init import contents

ROOT = Path(__file__).parents[1]
WORKFLOWS = sorted((ROOT / ".github" / "workflows").glob("*.yml"))
GPU = yaml.safe_load(contents.workflow(["a", "b"], None))
TRIGGERS = GPU[True]  # YAML 1.1 reads `on` so
PUSH = {
    "github.event_name": "push",
    "github.ref": "refs/heads/main",
    "github.event.repository.default_branch": "main",
    "vars.GPUMATRIX_RUNNERS": '["p40"]',
}
LABELLED = PUSH | {
    "github.event_name": "pull_request",
    "github.ref": "refs/pull/1/merge",
    "github.event.label.name": "gpu-tests",
}


def holds(condition, context):
    """For the few operators that the conditions use."""
    words = {"&&": "and", "||": "or", "!": "not ", "cancelled": "bool", "format": "str.format"}

    def translate(found):
        word = found[0]
        return word if word[0] == "'" else words.get(word) or repr(context.get(word, ""))

    code = re.sub(r"'[^']*'|&&|\|\||!(?!=)|[a-z][\w.-]*", translate, condition.strip("${} "))
    return bool(eval(code))


def jobs_that_run(event):
    context, ran = dict(event), []
    for name, job in GPU["jobs"].items():
        ran += [name] if holds(job["if"], context) else []
        context[f"needs.{name}.result"] = "success" if name in ran else "skipped"
        context[f"needs.{name}.outputs.built"] = "true" if name in ran else ""
    return ran


def test_this_repository_s_workflow_is_the_one_that_init_writes():
    stacks = contents.workflow_stacks(load_config(ROOT / "gpumatrix.toml").stacks)
    committed = (ROOT / ".github" / "workflows" / "gpumatrix.yml").read_text(encoding="utf-8")
    assert committed == contents.workflow(stacks, ".[matrix]"), (
        "delete it, and run `gpumatrix init --github-actions`"
    )


@pytest.mark.parametrize(
    ("event", "jobs"),
    [
        (PUSH, ["gpu", "report", "pages"]),
        (PUSH | {"vars.GPUMATRIX_RUNNERS": ""}, ["report", "pages"]),
        (PUSH | {"github.event_name": "workflow_dispatch", "inputs.publish-only": True}, ["report", "pages"]),
        (
            PUSH | {"github.event_name": "workflow_dispatch", "github.ref": "refs/tags/main"},
            ["gpu", "report"],
        ),
        (LABELLED, ["gpu", "report"]),
        (LABELLED | {"github.ref": "refs/heads/main"}, ["gpu", "report"]),  # labelled after its merge
        (LABELLED | {"github.event.label.name": "bug"}, []),
    ],
)
def test_which_jobs_an_event_starts(event, jobs):
    assert jobs_that_run(event) == jobs


def test_only_a_label_starts_a_pull_request_and_a_later_push_does_not():
    assert set(TRIGGERS) == {"push", "pull_request", "schedule", "workflow_dispatch"}
    assert TRIGGERS["pull_request"] == {"types": ["labeled"]}


@pytest.mark.parametrize("file", WORKFLOWS, ids=lambda file: file.name)
def test_no_code_gets_a_credential_and_no_script_holds_an_expression(file):
    text = file.read_text(encoding="utf-8")
    workflow = yaml.safe_load(text)
    assert "secrets." not in text
    assert workflow["permissions"] == {"contents": "read"}
    for name, job in workflow["jobs"].items():
        assert ("self-hosted" in job["runs-on"]) == (name == "gpu")
        if "permissions" in job:
            assert [step["uses"].partition("@")[0] for step in job["steps"]] == ["actions/deploy-pages"]
        for step in job["steps"]:
            assert "${{" not in step.get("run", "")
            if step.get("uses", "").startswith("actions/checkout"):
                assert step["with"]["persist-credentials"] is False


@pytest.mark.slow
def test_actionlint_accepts_them_all(tmp_path):
    if not shutil.which("actionlint"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("actionlint is not on the PATH")
    (unfilled := tmp_path / "unfilled.yml").write_text(contents.workflow(["a b"], None), encoding="utf-8")
    assert len(WORKFLOWS) >= 2
    assert subprocess.call(["actionlint", unfilled, *WORKFLOWS]) == 0


@pytest.fixture
def step(tmp_path):
    """Runs a step's script as a runner does, and gives its exit status."""
    if os.name == "nt" or not shutil.which("bash"):
        pytest.skip("the scripts need a POSIX bash")

    def run(job, name, **variables):
        script = next(step["run"] for step in GPU["jobs"][job]["steps"] if step.get("name") == name)
        runner = {
            "RUNNER_TEMP": str(tmp_path),
            "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
            "GITHUB_OUTPUT": str(tmp_path / "output"),
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        }
        env = os.environ | GPU["env"] | runner | variables
        return subprocess.call(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=env)

    return run


def record(pytester, body, folder):
    pytester.makepyfile(test_a=f"def test_a(): {body}")
    pytester.runpytest_subprocess(f"--gpumatrix-record={folder}")


def test_nothing_is_installed_until_the_source_is_filled_in(step, tmp_path, capfd):
    assert step("gpu", "Install gpumatrix") != 0
    assert "fill it in" in capfd.readouterr().err
    assert not (tmp_path / "gpumatrix").exists()


@pytest.mark.slow
def test_a_runner_without_a_gpu_fails_and_keeps_its_record(step, tmp_path):
    stack = "-a $(touch b)"
    config = f"tests = ['test_a.py']\n[stacks.'{stack}']\ninterpreter = '{sys.executable}'"
    (tmp_path / "gpumatrix.toml").write_text(config, encoding="utf-8")
    (tmp_path / "test_a.py").write_text("def test_a(gpu): pass", encoding="utf-8")
    assert step("gpu", "Run the stack", STACK=stack) == 1
    assert len(list(tmp_path.glob("records/*.jsonl"))) == 1
    assert not (tmp_path / "b").exists()


def test_committed_records_are_published_without_a_run(step, tmp_path, pytester):
    assert step("report", "Build the table") == 0
    assert not (tmp_path / "output").exists()
    record(pytester, "pass", tmp_path / "reports" / "runs")
    assert step("report", "Build the table") == 0
    assert (tmp_path / "output").read_text(encoding="utf-8") == "built=true\n"
    assert "test_a" in (tmp_path / "site" / "support.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("event", "old", "status"), [("pull_request", "old", 1), ("push", "reports/runs", 0)]
)
def test_a_regression_goes_to_the_summary_and_fails_a_pull_request(
    step, tmp_path, pytester, event, old, status
):
    record(pytester, "pass", tmp_path / old)
    record(pytester, "assert False", tmp_path / "new")
    assert step("report", "Write the diff to the summary", GITHUB_EVENT_NAME=event) == status
    summary = (tmp_path / "summary").read_text(encoding="utf-8")
    assert "regression" in summary.lower()
    assert "test_a" in summary
