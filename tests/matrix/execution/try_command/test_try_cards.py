"""`gpumatrix try` with programs that work on the fake driver, under the real preloaded library."""

import json
import shlex
import subprocess
import sys

import pytest

from gpumatrix._cli import main
from tests.support.binaries import fatbin
from tests.support.driver import H100, P40

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a library is preloaded only on Linux")

GIB = 2**30
START = """
import os, sys, time
from ctypes import CDLL, byref, c_size_t
driver = CDLL("libcuda.so.1")
driver.cuInit(0)

def allocate(gibibytes):
    return driver.cuMemAlloc_v2(byref(c_size_t()), c_size_t(gibibytes << 30))

def launch(image):
    module, kernel = c_size_t(), c_size_t()
    return (
        driver.cuModuleLoadData(byref(module), image)
        or driver.cuModuleGetFunction(byref(kernel), module, b"_Z5scalePf")
        or driver.cuLaunchKernel(kernel, *[c_size_t(1)] * 6, *[c_size_t(0)] * 4)
    )
"""
ANYWHERE = f"launch({fatbin('compute_52 sm_90')!r})"


@pytest.fixture
def tried(cards, capfd):
    cards(H100)

    def run(code, *options):
        status = main(["try", *options, "--", sys.executable, "-S", "-c", START + code])
        out = capfd.readouterr().out
        return status, json.loads(out)["cards"] if "--json" in options else out.splitlines()

    return run


def step(code):
    return shlex.join([sys.executable, "-S", "-c", START + code])


def test_each_card_has_its_own_memory(tried):
    options = ("--gpu", "P40", "--gpu", "RTX 3060 12GB", "--gpu", "turing", "--json")
    status, (p40, small, turing) = tried(f"sys.exit({ANYWHERE} or allocate(13))", *options)
    assert status == 1
    assert p40["gpu"] == {"name": "Tesla P40", "cc": "6.1", "arch": "pascal"}
    assert (p40["status"], p40["evidence"], p40["emulated_status"]) == ("works", "emulated", "works")
    assert (p40["clear"], p40["exit_code"], p40["launches"], p40["memory"]) == (True, 0, 1, 22.5 * GIB)
    assert 13 * GIB < p40["peak_memory"] < 14 * GIB
    assert (small["status"], small["clear"], small["memory"]) == ("fails", False, 12 * GIB)
    assert "no room for 13.00 GiB" in small["reason"]
    assert "smaller batch" in small["fix"]
    assert (turing["status"], turing["memory"]) == ("works", 81079 * 2**20)


def test_a_program_that_makes_do_with_less_works(tried):
    code = f"assert allocate(8) and not allocate(1); sys.exit({ANYWHERE})"
    status, [line] = tried(code, "--gpu", "T4", "--memory", "4GB", "--no-prefetch")
    assert status == 0
    assert line.startswith("Tesla T4 4GB+no-prefetch: works (emulated). The program went on after a refusal.")
    assert line.endswith("of 4.00 GiB.")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (f"{ANYWHERE}; allocate(20)", "its work there ended. There was no room for 20.00 GiB"),
        (f"driver.cuLaunchCooperativeKernel(None, 999, 1, 1, 512, 1, 1, 0); {ANYWHERE}", "did not run"),
    ],
    ids=["memory", "launch"],
)
def test_a_refusal_that_only_the_exit_status_hides_is_no_pass(tried, code, words):
    status, [card] = tried(code, "--gpu", "T4", "--json")
    assert (status, card["status"], card["exit_code"]) == (1, "untested", 0)
    assert words in card["reason"]


def test_an_older_card_in_the_box_does_not_do_the_work(tried, cards):
    cards(P40, H100)
    code = f"driver.cuDeviceGetCount(byref(n := c_size_t())); {ANYWHERE}; sys.exit(n.value)"
    _, found = tried(code, "--gpu", "T4", "--gpu", "M40", "--json")
    assert [(card["exit_code"], card["real_gpu"]) for card in found] == [
        (1, "NVIDIA H100 80GB HBM3"),
        (2, "Tesla P40"),
    ]


def test_code_is_judged_for_older_and_newer_cards(tried):
    options = ("--gpu", "P40", "--gpu", "T4", "--gpu", "RTX 5090")
    status, (p40, t4, newer) = tried(f"sys.exit(launch({fatbin('sm_75 sm_90')!r}))", *options)
    assert status == 1
    assert "P40: fails (emulated)" in p40
    assert "no code for compute capability 6.1" in p40
    assert "T4: works (emulated). The real GPU's code ran in place" in t4
    assert "5090: unsupported (inspected). There is no code for compute capability 12.0" in newer


def test_a_newer_card_without_an_obstacle_is_clear(tried):
    status, [card] = tried(f"sys.exit({ANYWHERE})", "--gpu", "RTX 5090", "--json")
    assert (status, card["status"], card["evidence"], card["clear"]) == (0, "untested", None, True)
    assert card["reason"].startswith("No obstacle found.")


def test_work_that_nobody_waits_for_is_no_pass(tried):
    code = f"{ANYWHERE}\nif not os.fork():\n    time.sleep(1)\n    {ANYWHERE}"
    status, [line] = tried(code, "--gpu", "T4")
    assert status == 1
    assert "untested. The program ended while a process of its own was still using the GPU." in line


@pytest.mark.parametrize(
    ("script", "code", "status", "words"),
    [
        ("{step} 2>&1 | cat", "os.abort()", "crashes", "died of SIGABRT"),
        ("{step} 2>&1 | cat", "raise KeyError('x')", "fails", "status 1: KeyError: 'x'"),
        ("{step}; {next}", "sys.exit(allocate(20))", "fails", "no room for 20.00 GiB"),
        ("{step}; {next}", "allocate(20)", "untested", "its work there ended"),
        ("{step}; {next}", "os.kill(os.getpid(), 9)", "untested", "SIGKILL"),
        ("({step} &) | cat; {next}", "os.abort()", "crashes", "died of SIGABRT"),
        ("({step} &) | head -1; {next}", "print(flush=True); time.sleep(60)", "untested", "was killed"),
        ("{step}; {next}", "os._exit(0)", "works", ""),
        (
            "mkfifo up; {step} > up & read _ < up; {next}; kill $!",
            "print(flush=True); time.sleep(60)",
            "works",
            "",
        ),
    ],
)
def test_every_process_that_used_the_card_must_end_well(
    cards, capfd, monkeypatch, tmp_path, script, code, status, words
):
    cards(H100)
    monkeypatch.chdir(tmp_path)
    script = script.format(step=step(f"{ANYWHERE}; {code}"), next=step(ANYWHERE))
    main(["try", "--gpu", "T4", "--json", "--", "sh", "-c", f"ulimit -c 0; {script}"])
    [card] = json.loads(capfd.readouterr().out)["cards"]
    assert (card["status"], card["exit_code"]) == (status, 0)
    assert words in card["reason"]


@pytest.mark.parametrize(("processes", "status"), [(1, "works"), (200, "untested")])
def test_a_full_temporary_folder_does_not_crash_the_program(cards, tmp_path, processes, status):
    cards(H100)
    small = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=512k none "$0" && TMPDIR="$0" "$@"',
        tmp_path,
    ]
    if subprocess.run(["env", *small, "true"], check=False).returncode:
        pytest.skip("needs a private mount")
    work = step(f"[os.waitpid(os.fork() or os._exit({ANYWHERE}), 0) for _ in range({processes})]")
    command = ["sh", "-c", f'cat /dev/zero > "$TMPDIR/checkpoint"; {work}']
    tried = [sys.executable, "-m", "gpumatrix", "try", "--gpu", "T4", "--json", "--", *command]
    [card] = json.loads(subprocess.run([*small, *tried], stdout=subprocess.PIPE, check=False).stdout)["cards"]
    assert (card["status"], card["launches"]) == (status, processes)
    assert ("disk is full" in card["reason"]) == (status == "untested")
