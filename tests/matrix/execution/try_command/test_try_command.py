"""`gpumatrix try` against the fake driver: its refusals, its streams and its processes."""

import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gpumatrix._cli import main
from tests.support.driver import H100
from tests.support.processes import eventually, is_running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a library is preloaded only on Linux")

TRY = [sys.executable, "-m", "gpumatrix", "try"]
#: A child, and a daemon in a session of its own. Neither heeds Ctrl-C.
FAMILY = (
    "trap '' INT TERM; (setsid sleep 300 & echo $! > pids); "
    "sleep 300 & echo $! $$ >> pids; mv pids ready; wait"
)
ALONE = "echo $$ > pids; mv pids ready; exec sleep 300"


@pytest.fixture(autouse=True)
def _on_an_h100(cards, tmp_path, monkeypatch):
    cards(H100)
    monkeypatch.chdir(tmp_path)


def survivors():
    pids = list(map(int, Path("ready").read_text().split()))
    assert pids
    return list(filter(is_running, pids))


def refusal(capfd, *words):
    assert main(["try", *words]) == 2
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert not Path("ran").exists()
    return err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-- touch ran", "name a card with --gpu"),
        ("--gpu T4", "the command after --"),
        ("--gpu T4 touch ran", "the command after --"),
        ("--gpu RTX 3090 -- touch ran", "its own --gpu"),
        ("--gpu T4 --gpu RTX9999 -- touch ran", "RTX9999"),
        ("--gpu T4 --memory lots -- touch ran", "'lots' is not a memory size"),
        ("--gpu T4 --timeout 0 -- touch ran", "--timeout: '0'"),
        ("--gpu T4 --timeout nan -- touch ran", "--timeout: 'nan'"),
        ("--gpu T4 --json -- no-such-program", "'no-such-program' was not found"),
        ("--gpu T4 -- /", "'/' is not an executable file"),
    ],
)
def test_bad_usage_is_one_line(words, message, capfd):
    assert message in refusal(capfd, *words.split())


def test_a_machine_that_cannot_emulate_is_one_line(cards, capfd, monkeypatch, tmp_path):
    words = ("--gpu", "T4", "--", "touch", "ran")
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path / "unloadable"))
    monkeypatch.setenv("CC", """sh -c 'touch "$2"' cc""")
    assert "cannot preload" in refusal(capfd, *words)
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "needs a C compiler" in refusal(capfd, *words)
    cards()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "needs a real GPU" in refusal(capfd, *words)
    monkeypatch.setattr(sys, "platform", "win32")
    assert "needs Linux or WSL" in refusal(capfd, *words)


def test_output_passes_through_and_a_line_a_card_follows(capfd):
    script = 'printf "%s\\377" "$1"; echo oops >&2; kill -SEGV $$'
    assert main(["try", "--gpu", "P40", "--gpu", "turing", "--", "sh", "-c", script, "--", "--json"]) == 1
    out, err = capfd.readouterr()
    first, second, p40, turing = out.splitlines()
    assert first == second
    assert first.startswith("--json")
    assert err.count("oops\n") == 2
    assert p40.startswith("Tesla P40: crashes (emulated). It died of SIGSEGV")
    assert p40.endswith("of 22.50 GiB.")
    assert turing.startswith("turing: crashes")


@pytest.mark.parametrize("endless", [False, True])
def test_every_card_gets_the_same_input(endless):
    source = ["yes", "line"] if endless else ["sh", "-c", "yes line | head -n 100000"]
    count = "head -n 100000 | wc -l" if endless else "wc -l"
    with subprocess.Popen(source, stdout=subprocess.PIPE) as feeder:
        command = [*TRY, "--gpu", "P40", "--gpu", "T4", "--json", "--", "sh", "-c", count]
        done = subprocess.run(command, stdin=feeder.stdout, capture_output=True, text=True, check=False)
    assert done.stderr.count("\n100000\n") == 2
    assert [card["status"] for card in json.loads(done.stdout)["cards"]] == ["untested", "untested"]
    assert done.returncode == 1


def test_a_terminal_stays_a_terminal():
    ours, terminal = os.openpty()
    command = [*TRY, "--gpu", "T4", "--", "sh", "-c", "test -t 1 && read word && echo heard $word"]
    os.write(ours, b"hello\n")
    subprocess.run(command, stdin=terminal, stdout=terminal, stderr=terminal, check=False)
    os.close(terminal)
    with open(ours, "rb") as screen:
        assert b"heard hello\r\n" in iter(screen.readline, b"")


def test_an_error_is_found_after_huge_output(capfd):
    script = "yes step | head -c 5000000; echo 'OSError: No space left on device'; exit 1"
    main(["try", "--gpu", "T4", "--json", "--", "sh", "-c", script])
    out, err = capfd.readouterr()
    assert err.count("step\n") == 1_000_000
    assert "the disk is full" in json.loads(out)["cards"][0]["reason"]


def test_output_that_cannot_be_written_is_one_line():
    with open("/dev/full", "w") as full:
        command = [*TRY, "--gpu", "T4", "--", "yes"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[1:] == [
        "gpumatrix: cannot pass the program's input or output on: No space left on device"
    ]


def test_a_hang_is_a_result_and_leaves_no_process(capfd):
    with subprocess.Popen(["sleep", "300"]) as not_the_programs:
        assert main(["try", "--gpu", "T4", "--timeout", "2", "--json", "--", "sh", "-c", FAMILY]) == 1
        assert not_the_programs.poll() is None
        not_the_programs.kill()
    [card] = json.loads(capfd.readouterr().out)["cards"]
    assert (card["status"], card["exit_code"], card["clear"]) == ("hangs", None, False)
    assert not survivors()


@pytest.mark.parametrize(
    ("name", "family"), [("SIGINT", FAMILY), ("SIGTERM", ALONE)], ids=["family", "alone"]
)
def test_an_interruption_leaves_no_process_and_keeps_the_verdicts_so_far(name, family):
    script = f"test -e first || {{ touch first; exit; }}; {family}"
    command = [*TRY, "--gpu", "P40", "--gpu", "T4", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as running:
        assert eventually(Path("ready").exists)
        running.send_signal(getattr(signal, name))
        out, err = running.communicate()
    assert (running.returncode, err.splitlines()[-1]) == (1, "gpumatrix: interrupted")
    assert [line.partition(":")[0] for line in out.splitlines()] == ["Tesla P40"]
    assert not survivors()


def test_the_program_does_not_outlive_a_killed_try():
    command = [*TRY, "--gpu", "T4", "--", "sh", "-c", "exec 3> alive; sleep 300 & touch ready; wait"]
    os.mkfifo("alive")
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": "."}) as running, open("alive") as alive:
        assert eventually(Path("ready").exists)
        running.kill()
        assert select.select([alive], [], [], 30)[0], "the pipe ends with the last process that holds it"


def test_it_needs_no_package_of_the_matrix_extra():
    code = (
        "import sys; from gpumatrix._cli import commands\n"
        "sys.modules.update(dict.fromkeys([*commands._MATRIX_EXTRA, 'unearth']))\n"
        "commands.main(['try', '--gpu', 'T4', '--', 'false'])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout.startswith("Tesla T4: untested"), done.stderr
