"""What the suite does before, or without, the libraries under test."""

import re
import sys
from pathlib import Path

import pytest

from gpumatrix.suite._refusals import skip_on_machine_fault
from pytest_gpumatrix._core.capability import Capability
from pytest_gpumatrix._core.facts.condition import Situation
from pytest_gpumatrix._core.facts.faults import known_issues
from pytest_gpumatrix._core.records.reader import read_record
from tests.support.driver import GTX_980, H100, P40
from tests.support.stack import ROOT, SUITE, Stack

LIBRARIES = {"torch": "2.7.1", "transformers": "4.57.6", "peft": "0.17.0", "accelerate": "1.10.0"}
SQUARES = [(0.5 * index) ** 2 for index in range(256)]


@pytest.fixture
def run(tmp_path, cards):
    """Runs checks with these cards and fake libraries. Gives the exit status and the record."""

    def run_checks(*arguments, gpus=(), libraries=None, on_import="raise ImportError('broken')", env=None):
        for name, version in (libraries or {}).items():
            (tmp_path / f"{name}.py").write_text(on_import, encoding="utf-8")
            (info := tmp_path / f"{name}-{version}.dist-info").mkdir()
            (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n", encoding="utf-8")
        cards(*gpus)
        options = ["--gpumatrix-record", tmp_path / "records", "--ignore", SUITE / "llama", "--tb=line"]
        env = {"CUDA_VISIBLE_DEVICES": "0", **(env or {})}
        done = Stack(sys.executable).run_suite(*options, *arguments, SUITE, path=[tmp_path], env=env)
        files = list((tmp_path / "records").glob("*.jsonl"))
        assert len(files) == 1, done.stdout
        return done.returncode, read_record(files[0])

    return run_checks


def ran(record):
    return [result for result in record.results if result.cause not in ("deselected", "inapplicable")]


def test_ids_and_features_are_the_published_ones_and_collection_imports_nothing(run):
    libraries = {**LIBRARIES, "bitsandbytes": "0.48.2"}

    _, record = run("-k", "no_such_check", libraries=libraries, on_import="import os; os._exit(9)")

    published = Path(__file__).with_name("published_checks.txt").read_text(encoding="utf-8").splitlines()
    assert sorted(f"{check.id} {check.feature}" for check in record.checks) == published
    assert all(check.gpu == ("[cpu" not in check.id) for check in record.checks)


def test_the_manual_and_the_known_issues_name_real_checks():
    published = Path(__file__).with_name("published_checks.txt").read_text(encoding="utf-8")
    features = dict(re.findall(r"::(\w+)\S* (\S+)", published))
    manual = (ROOT / "docs/reference/suite.md").read_text(encoding="utf-8")

    assert set(re.findall(r"`(test_\w+)`", manual)) == features.keys()
    for issue in known_issues().values():
        assert {features[check.partition("[")[0]] for check in issue.checks} == set(issue.features)
        assert issue.link in manual


def test_a_missing_library_is_a_skip_that_names_it(run):
    status, record = run("-k", "not nvcc_kernel", gpus=[H100])

    assert status == 0
    assert {result.outcome for result in record.results} == {"skipped"}
    assert all("torch" in result.reason for result in ran(record))


def test_a_library_that_does_not_import_is_a_failure(run):
    status, record = run("-k", "matmul_fp32", gpus=[H100], libraries=LIBRARIES)

    assert status == 1
    assert [result.outcome for result in ran(record)] == ["failed", "failed"]


def test_only_the_paged_checks_heed_a_ban_on_managed_memory_that_cannot_be_enforced(run, tmp_path):
    libraries = {**LIBRARIES, "bitsandbytes": "0.48.2"}

    env = {"GPUMATRIX_NO_MANAGED_MEMORY": "1", "CC": "none", "GPUMATRIX_CACHE": str(tmp_path / "empty")}

    _, record = run("-k", "optimizer", gpus=[H100], libraries=libraries, env=env)

    assert {result.check.partition("::")[2] for result in ran(record) if result.outcome == "skipped"} == {
        "test_paged_optimizer[cuda]",
        "test_paged_8bit_optimizer[cuda]",
    }


@pytest.mark.parametrize(
    ("card", "version", "excused"), [(P40, "0.42.0", True), (P40, "0.45.0", False), (H100, "0.42.0", False)]
)
def test_a_known_issue_excuses_its_symptom_on_the_gpu_only(run, card, version, excused):
    _, record = run(
        "-k",
        "int8_backward_under_autocast or int8_wide_layer",
        gpus=[card],
        libraries={"torch": "2.7.1", "bitsandbytes": version},
        on_import="raise RuntimeError('expected mat1 and mat2 to have the same dtype')",
    )

    issues = {result.check: result.known_issue for result in ran(record) if result.known_issue}
    expected = {"test_int8.py::test_int8_backward_under_autocast[cuda]": "int8-fallback-dtype"}
    assert issues == (expected if excused else {})


def test_an_issue_of_two_libraries_holds_on_the_cpu_too_and_only_for_its_parameter(run):
    libraries = {**LIBRARIES, "bitsandbytes": "0.50.2", "peft": "0.22.0"}
    error = "raise RuntimeError('element 0 of tensors does not require grad')"

    _, record = run("-k", "qlora_training", gpus=[H100], libraries=libraries, on_import=error)

    excused = {result.check.partition("[")[2] for result in ran(record) if result.known_issue}
    assert (excused, len(ran(record))) == ({"cpu-llama]", "cuda-llama]"}, 4)


@pytest.mark.parametrize("issue", ["toolkit-too-old", "toolkit-too-new", "llama-cpp-lora-offload"])
@pytest.mark.parametrize("cc", ["5.2", "6.1", "9.0"])
def test_an_issue_of_a_program_holds_for_no_stack(issue, cc):
    situation = Situation("linux", Capability.parse(cc), packages={**LIBRARIES, "llama-cpp-python": "0.3.36"})

    assert not known_issues()[issue].condition.holds(situation)


def toolkit(folder, version, program=None):
    """An nvcc that builds this shell program, or refuses the architecture."""
    (folder / "bin").mkdir()
    (folder / "program").write_text(f"#!/bin/sh\n{program}\n", encoding="utf-8")
    build = f'cp "{folder}/program" "$4"; chmod +x "$4"'
    refuse = "echo \"nvcc fatal : Unsupported gpu architecture '$1'\" >&2; exit 1"
    script = f'[ "$1" = --version ] && echo "release {version}," && exit\n{build if program else refuse}'
    for name in ("nvcc", "g++"):
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
        (folder / "bin" / name).chmod(0o755)
    return {"CUDA_HOME": str(folder), "NVCC_CCBIN": str(folder / "bin" / "g++")}


@pytest.mark.parametrize(
    ("card", "version", "issue"),
    [(H100, "11.7", "toolkit-too-old"), (GTX_980, "13.0", "toolkit-too-new"), (H100, "11.8", None)],
)
def test_a_toolkit_that_refuses_the_card_fails(run, tmp_path, card, version, issue):
    status, record = run("-k", "nvcc_kernel", gpus=[card], env=toolkit(tmp_path, version))

    (result,) = ran(record)
    assert (result.outcome, result.known_issue, result.card) == ("failed", issue, 0)
    assert status == (0 if issue else 1)


def prints(*values, launch=True):
    kernel = "import ctypes; d = ctypes.CDLL('libcuda.so.1'); d.cuInit(0); d.cuLaunchKernel(*[None] * 11)"
    return f'"{sys.executable}" -c "{kernel}"; ' * launch + "echo " + " ".join(map(str, values))


@pytest.mark.parametrize(
    ("program", "outcome"),
    [
        (prints(610, *SQUARES), "passed"),
        (prints(610, *SQUARES, launch=False), "failed"),
        (prints(520, *SQUARES), "failed"),
        (prints(610, *SQUARES[:-1], 1), "failed"),
        (prints(610, *SQUARES[:-1], "nan"), "failed"),
        ("echo CUDA error: CUDA driver version is insufficient >&2; exit 1", "skipped"),
    ],
    ids=["right", "no-launch", "other-architecture", "wrong", "nan", "old-driver"],
)
def test_the_compiled_kernel_is_judged_by_what_it_prints(run, tmp_path, program, outcome):
    _, record = run("-k", "nvcc_kernel", gpus=[P40], env=toolkit(tmp_path, "12.6", program))

    assert [result.outcome for result in ran(record)] == [outcome]


def test_a_missing_host_compiler_is_a_skip(run, tmp_path):
    env = {**toolkit(tmp_path, "12.6"), "NVCC_CCBIN": "", "PATH": str(tmp_path)}

    _, record = run("-k", "nvcc_kernel", gpus=[P40], env=env)

    (result,) = ran(record)
    assert (result.outcome, result.cause) == ("skipped", "other")
    assert "no host compiler" in result.reason


@pytest.mark.parametrize(
    ("output", "ending"),
    [
        ("ld: cannot find -lcudart: No such file or directory", pytest.skip.Exception),
        ("CUDA error: out of memory", pytest.skip.Exception),
        ("nvcc fatal : Unsupported gpu architecture 'compute_61'", RuntimeError),
    ],
)
def test_a_build_is_skipped_only_for_a_fault_of_the_machine(output, ending):
    with pytest.raises(BaseException, match=output) as raised, skip_on_machine_fault():
        raise RuntimeError(f"Error building extension\n{output}\nninja: build stopped")

    assert raised.type is ending
