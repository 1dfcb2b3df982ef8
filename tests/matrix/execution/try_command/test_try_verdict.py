"""How an ending and the library's observations become a verdict."""

import pytest

from gpumatrix._execution.try_command.program import Ended
from gpumatrix._execution.try_command.verdict import judge
from pytest_gpumatrix._emulation import MissingCode, Observed, Refusal, death_of, parse_profile

NO_KERNEL = (MissingCode("libfast.so", "_Z5twicePf"),)
NO_BF16 = (Refusal("cuBLAS", "bf16 products need compute capability 5.3"),)
TORCH = ("libtorch_cuda.so",)
NO_MEMORY = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of "
    "23.59 GiB of which 351.12 MiB is free. Including non-PyTorch memory, this process has 23.2 GiB in use."
)


def verdict(exit_code=0, output="", card="P40", launches=3, left_working=False, killed=(), died=(), **seen):
    ended = Ended(exit_code, output, left_working, killed, tuple(death_of(7, "step", code) for code in died))
    observed = Observed(launches=launches, **seen)
    return judge(parse_profile(card), ended, observed, newer=card == "RTX 5090", os="linux")


@pytest.mark.parametrize(
    ("run", "status", "words"),
    [
        ({}, "works", ""),
        ({"launches": 0}, "untested", "launched nothing"),
        ({"launches": 0, "peak_memory": 2**30}, "untested", "launched nothing"),
        ({"left_working": True}, "untested", "still using the GPU"),
        ({"doubts": ("a kernel was empty",)}, "untested", "a kernel was empty."),
        ({"doubts": ("a kernel was empty",), "exit_code": -11}, "untested", "a kernel was empty"),
        ({"refusals": NO_BF16}, "works", "went on after a refusal. cuBLAS: bf16 products need"),
        ({"out_of_memory": 2**31}, "works", "no room for 2.00 GiB"),
        ({"out_of_memory": 2**31, "stopped": True}, "untested", "there ended. There was no room"),
        ({"refusals": NO_BF16, "failed_launches": 1}, "untested", "a kernel did not run"),
        ({"failed_launches": 1}, "untested", "a kernel did not run"),
        ({"killed": ("python serve.py",)}, "untested", "python serve.py was still running"),
        ({"died": [None]}, "untested", "(step) was killed or crashed"),
        ({"died": [None, -6]}, "crashes", "(step) died of SIGABRT."),
        ({"died": [-9]}, "untested", "(step) was ended from outside by SIGKILL"),
        ({"died": [1], "output": "done"}, "untested", "status 1. Its cause is not known"),
        ({"died": [1], "output": "KeyError: 'x'\ndone"}, "fails", "(step) exited with status 1: KeyError"),
        ({"died": [1], "out_of_memory": 2**31}, "fails", "no room for 2.00 GiB"),
        ({"died": [1], "output": "OSError: No space left on device"}, "untested", "the disk is full"),
        ({"died": [-6], "exit_code": 3}, "fails", "It exited with status 3"),
        ({"rebound": ("libdeep.so",)}, "works", ""),
        ({"exit_code": -11, "rebound": ("libdeep.so",)}, "untested", "libdeep.so without RTLD_DEEPBIND"),
        ({"exit_code": 1, "rebound": ("libdeep.so",), "refusals": NO_BF16}, "fails", "cuBLAS: bf16"),
        ({"missing_code": NO_KERNEL}, "untested", "may have gone unchecked"),
        ({"exit_code": 1, "missing_code": NO_KERNEL, "launches": 0}, "fails", "libfast.so (kernel twice)"),
        ({"exit_code": 1, "refusals": NO_BF16, "launches": 0}, "fails", "cuBLAS: bf16"),
        ({"exit_code": 1, "output": NO_MEMORY, "out_of_memory": 2**31}, "fails", "no room for 2.00 GiB"),
        ({"exit_code": 1, "output": NO_MEMORY}, "untested", "not by the limit of Tesla P40"),
        (
            {"exit_code": 1, "out_of_memory": 2**40, "card": "pascal"},
            "untested",
            "not by the limit of pascal",
        ),
        ({"exit_code": 1, "output": "KeyError: 'x'\nSee the docs\n"}, "fails", "status 1: KeyError: 'x'."),
        ({"exit_code": 1, "output": "ImportError: no", "launches": 0}, "untested", "ImportError: no"),
        ({"exit_code": 1, "launches": 0, "peak_memory": 2**30}, "fails", "status 1."),
        ({"exit_code": 1, "output": "OSError: No space left on device"}, "untested", "the disk is full"),
        ({"exit_code": 1, "output": "Network is unreachable\n" + "step\n" * 50}, "fails", "status 1"),
        ({"exit_code": -11, "launches": 0}, "crashes", "SIGSEGV"),
        ({"exit_code": 134}, "crashes", "SIGABRT"),
        ({"exit_code": -40}, "crashes", "signal 40"),
        ({"exit_code": 255}, "fails", "status 255"),
        ({"exit_code": -9}, "untested", "from outside by SIGKILL"),
        ({"exit_code": None, "launches": 0}, "hangs", "time limit"),
    ],
)
def test_an_older_card(run, status, words):
    found = verdict(**run)
    assert (found.headline.status, found.headline.clear) == (status, status == "works")
    assert words in found.headline.reason
    assert found.emulated == found.headline
    assert found.evidence == (None if status == "untested" else "emulated")


@pytest.mark.parametrize(
    ("run", "status", "emulated", "clear"),
    [
        ({}, "untested", "untested", True),
        ({"launches": 0}, "untested", "untested", False),
        ({"doubts": ("compiled during the run",)}, "untested", "untested", False),
        ({"missing_code": NO_KERNEL}, "unsupported", "untested", False),
        ({"dropped": TORCH}, "unsupported", "untested", False),
        ({"exit_code": 1, "out_of_memory": 2**30}, "fails", "fails", False),
        ({"exit_code": 1, "output": "KeyError: 'x'"}, "untested", "untested", False),
        ({"exit_code": 1, "output": "RuntimeError: No available kernel."}, "fails", "fails", False),
    ],
)
def test_a_newer_card_never_works(run, status, emulated, clear):
    found = verdict(card="RTX 5090", **run)
    assert (found.headline.status, found.emulated.status, found.headline.clear) == (status, emulated, clear)


@pytest.mark.parametrize(("run", "emulated"), [({}, "works"), ({"exit_code": 1}, "fails")])
def test_a_build_that_has_dropped_the_card_gives_both_facts(run, emulated):
    found = verdict(dropped=TORCH, **run)
    assert (found.headline.status, found.evidence, found.headline.clear) == (
        "unsupported",
        "inspected",
        False,
    )
    assert found.emulated.status == emulated
    assert "libtorch_cuda.so" in found.headline.reason
    assert found.headline.fix.endswith("gpumatrix advise --gpu 'Tesla P40'")


def test_the_output_explains_a_failure_that_the_library_cannot_see():
    found = verdict(1, "nvcc fatal   : Unsupported gpu architecture 'compute_61'", launches=0).headline
    assert found.status == "fails"
    assert found.fix
