import pytest

from pytest_gpumatrix._core.hardware import Driver, Machine
from pytest_gpumatrix._core.records import Result, Suite
from tests.support.records import P40, failed

A = "test_a.py::test_a"


def out_of_memory(wanted, free, own):
    return (
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {wanted}. GPU 0 has a total capacity "
        f"of 23.87 GiB of which {free} is free. Including non-PyTorch memory, "
        f"this process has {own} memory in use."
    )


@pytest.mark.parametrize(
    ("error", "fault"),
    [
        ("OSError: [Errno 28] No space left on device", "disk is full"),
        ("socket.gaierror: [Errno -3] Temporary failure in name resolution", "no network"),
        ("RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable", "busy"),
        ("RuntimeError: CUDA error: all CUDA-capable devices are busy or unavailable", "busy"),
        ("RuntimeError: The NVIDIA driver on your system is too old (found version 11040).", "too old"),
        ("Error 803: system has unsupported display driver / cuda driver combination", "broken"),
        ("RuntimeError: Failed to find C compiler. Please specify via CC environment variable.", "compiler"),
        ("FileNotFoundError: [Errno 2] No such file or directory: '/usr/local/cuda/bin/nvcc'", "compiler"),
        ("RuntimeError: Error building extension 'a': fatal error: cusparse.h: No such file", "compiler"),
        (
            "RuntimeError: The detected CUDA version (13.0) mismatches the version that was used to compile",
            "toolkit",
        ),
        (out_of_memory("20.00 MiB", "3.00 MiB", "300.00 MiB"), "other processes"),
        (
            "RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 23.87 GiB total capacity; "
            "10.00 MiB already allocated; 3.00 MiB free; 22.00 MiB reserved in total by PyTorch)",
            "other processes",
        ),
    ],
)
def test_a_fault_of_the_machine_is_untested(runs, error, fault):
    runs.add(failed(A, error))
    cell = runs.cell(A)
    assert (cell.status, cell.evidence) == ("untested", None)
    assert fault in cell.reason


def test_the_fault_may_be_the_cause_of_another_error(runs):
    error = "RuntimeError: build failed\nCalledProcessError: /bin/sh: 1: c++: not found"
    runs.add(failed(A, "RuntimeError: build failed", error=error))
    assert runs.cell(A).status == "untested"


@pytest.mark.parametrize(
    "result",
    [
        failed(A, out_of_memory("2.00 GiB", "1.00 GiB", "22.80 GiB")),
        failed(A, out_of_memory("80.00 GiB", "1.00 GiB", "300.00 MiB")),
        failed(A, "RuntimeError: CUDA error: out of memory"),
        failed(A, "FileNotFoundError: [Errno 2] No such file or directory: 'weights.cc'"),
        failed(A, "nvcc fatal : Unsupported gpu architecture 'compute_61'"),
        failed(A, "AssertionError: assert 'ok' == 'No space left on device'"),
        failed(
            A,
            "KeyError: 1",
            detail='    if "No space left on device" in log:\n>       d[1]\nE       KeyError: 1',
        ),
    ],
)
def test_a_look_alike_stays_a_failure(runs, result):
    runs.add(result)
    assert runs.cell(A).status == "fails"


NO_NETWORK = "Temporary failure in name resolution"


def died(outcome, how, output):
    return Result(A, outcome, 0, reason=f"{how} in the test; last output: {output}", detail=output, error=how)


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (died("crashed", "killed by SIGSEGV", NO_NETWORK), "crashes"),
        (died("crashed", "killed by SIGABRT", f"could not look for updates: {NO_NETWORK}"), "crashes"),
        (died("crashed", "exited with status 1", NO_NETWORK), "crashes"),
        (died("hung", "passed its limit", NO_NETWORK), "hangs"),
        (died("crashed", "killed by SIGABRT", "  what():  No space left on device"), "untested"),
        (died("crashed", "killed by SIGTERM", "*** JOB 7 ON <host> CANCELLED AT 12:00 ***"), "untested"),
        (failed(A, "KeyError: 1", detail=f"Error output:\n{NO_NETWORK}\n\nKeyError: 1"), "fails"),
        (failed(A, f"KeyError: 1 OSError: {NO_NETWORK}", error="KeyError: 1"), "fails"),
        (failed(A, "KeyError: 1", detail=f"E   {NO_NETWORK}", error="KeyError: 1"), "fails"),
        (
            failed(A, "RuntimeError", error=f"RuntimeError\nWarning: {NO_NETWORK}\nSegmentation fault"),
            "fails",
        ),
        (failed(A, "RuntimeError", error=f"RuntimeError\nsocket.gaierror: {NO_NETWORK}"), "untested"),
    ],
)
def test_only_the_error_that_ended_a_check_may_excuse_it(runs, result, status):
    runs.add(result)
    assert runs.cell(A).status == status


@pytest.mark.parametrize(
    ("link", "status"),
    [
        ("During handling of the above exception, another exception occurred:", "fails"),
        ("The above exception was the direct cause of the following exception:", "untested"),
    ],
)
def test_an_old_record_s_error_is_read_from_its_traceback(runs, link, status):
    detail = f"E   OSError: {NO_NETWORK}\n\n{link}\n\nE   KeyError: 1"
    runs.add(failed(A, f"KeyError: 1 OSError: {NO_NETWORK}", detail=detail), suite=Suite("demo", "v1"))
    assert runs.cell(A).status == status


@pytest.mark.parametrize(("toolkit", "status"), [("13.0", "untested"), ("12.6", "fails")])
def test_an_extension_that_does_not_build_is_the_fault_of_an_nvcc_that_lacks_the_card(runs, toolkit, status):
    machine = Machine("linux", "x86_64", Driver("ok", "580.95.05", "13.0"), (P40,), toolkit)
    runs.add(failed(A, "RuntimeError: Error building extension 'scan'"), machine=machine)
    assert runs.cell(A).status == status
