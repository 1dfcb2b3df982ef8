"""How each process that used the card ended."""

import os
import shlex
import subprocess
import sys

import pytest

from pytest_gpumatrix._emulation import Watch, under_profile
from tests.support.driver import H100

LOAD = "import ctypes, os, signal, sys, time; driver = ctypes.CDLL('libcuda.so.1')"
USE = f"{LOAD}; driver.cuInit(0); driver.cuLaunchKernel(0)"
SERVE = "print(os.getpid(), flush=True); time.sleep(60)"
UNTIL_A_ZOMBIE = "any(') Z' in open(f'/proc/{child.pid}/stat').read() for _ in iter(int, 1))"


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


def parent_of(child, then):
    """A program that never uses the card itself, and acts once its child has printed its number."""
    start = f"subprocess.Popen({shlex.split(child)!r}, stdout=-1, start_new_session=True)"
    return python(f"import os, subprocess; child = {start}; number = int(child.stdout.readline()); {then}")


@pytest.fixture
def watch(cards):
    cards(H100)
    with Watch.start() as started:
        yield started


def start(watch, script):
    environment = under_profile(None, os.environ, watch)
    return subprocess.Popen(["sh", "-c", f"ulimit -c 0; {script}"], env=environment, stdout=subprocess.PIPE)


def deaths(watch, script):
    with start(watch, script) as shell:
        shell.stdout.read()
    return [death.text.partition(") ")[2] for death in watch.read().deaths]


@pytest.mark.parametrize(
    "ending",
    [
        "pass",
        "os._exit(0)",
        "ctypes.CDLL(None)._Exit(0)",
        "ctypes.CDLL(None).quick_exit(0)",
        "os.execv('/bin/true', ['true'])",
        "ctypes.CDLL(None).execl(b'/bin/true', b'true', None)",
        "os.waitpid(os.fork() or os.abort(), 0)",  # the fork did not use the card
    ],
)
def test_status_0_by_any_call_is_no_death_even_if_nobody_waits(watch, ending):
    assert deaths(watch, f"exec {python(f'{USE}; {ending}')}") == []
    assert watch.read().launches == 1


@pytest.mark.parametrize("script", ["{} | cat", "{}; true", "{} & wait", "bash -c '\"$@\" | cat' bash {}"])
@pytest.mark.parametrize(
    ("ending", "told", "code"),
    [
        ("sys.exit(3)", "exited with status 3.", 3),
        ("os._exit(4)", "exited with status 4.", 4),
        ("ctypes.string_at(0)", "died of SIGSEGV.", -11),
        ("os.kill(os.getpid(), 9)", "died of SIGKILL.", -9),
    ],
)
def test_a_death_is_seen_behind_a_shell_that_hides_it(watch, script, ending, told, code):
    assert deaths(watch, script.format(python(f"{USE}; {ending}"))) == [told]
    assert watch.read().deaths[0].code == code


def test_an_ending_that_nobody_saw_is_a_death(watch):
    assert deaths(watch, f"exec {python(f'{USE}; os.abort()')}") == ["was killed or crashed."]


def test_a_crash_in_an_exit_handler_is_a_death(watch):
    handler = "libc = ctypes.CDLL(None); libc.on_exit(libc.abort, None)"
    assert deaths(watch, f"exec {python(f'{USE}; {handler}')}") == ["was killed or crashed."]


def test_a_process_that_only_loaded_the_driver_may_exit_with_any_status(watch):
    assert deaths(watch, f"{python(f'{LOAD}; sys.exit(2)')}; {python('import os; os.abort()')}; true") == []
    assert deaths(watch, python(f"{LOAD}; driver.cuInit(0); sys.exit(2)")) == ["exited with status 2."]


@pytest.mark.parametrize(
    ("handler", "stop"),
    [
        ("pass", "child.terminate()"),
        ("pass", "child.kill()"),
        ("pass", "os.killpg(child.pid, 15)"),
        ("signal.signal(15, lambda *_: sys.exit(143))", "child.terminate()"),
    ],
)
def test_a_parent_may_stop_its_server(watch, handler, stop):
    assert deaths(watch, parent_of(python(f"{USE}; {handler}; {SERVE}"), f"{stop}; child.wait()")) == []
    assert watch.read().launches == 1


def test_a_parent_may_stop_a_server_that_a_launcher_started_for_it(watch):
    launcher = shlex.join(["sh", "-c", f"{python(f'{USE}; {SERVE}')}; true"])
    assert deaths(watch, parent_of(launcher, "os.kill(number, 15); child.wait()")) == []


@pytest.mark.parametrize(
    ("child", "stop", "told"),
    [
        (SERVE, "subprocess.run(['sh', '-c', f'kill {number}'])", "died of SIGTERM."),
        (SERVE, "child.send_signal(11)", "died of SIGSEGV."),
        (f"signal.signal(15, lambda *_: os.abort()); {SERVE}", "child.terminate()", "died of SIGABRT."),
        (
            "print(0, flush=True); os.kill(os.getpid(), 9)",
            f"{UNTIL_A_ZOMBIE}; os.kill(child.pid, 9)",
            "died of SIGKILL.",
        ),
    ],
    ids=["by a sibling", "not a stop", "crashes as it stops", "already dead"],
)
def test_other_signals_are_deaths(watch, child, stop, told):
    assert deaths(watch, parent_of(python(f"{USE}; {child}"), f"{stop}; child.wait()")) == [told]


def test_a_parent_that_stops_a_process_answers_for_it(watch):
    gives_up = "child.kill(); child.wait(); os._exit(124)"
    assert deaths(watch, parent_of(python(f"{USE}; {SERVE}"), gives_up)) == ["exited with status 124."]


def test_a_mark_divides_the_processes(watch, tmp_path):
    (tmp_path / "serve.py").write_text(f"{LOAD}; {SERVE}")
    assert deaths(watch, python(f"{USE}; sys.exit(1)"))
    mark = watch.mark()
    with start(watch, f"exec {sys.executable} {tmp_path}/serve.py --token secret") as server:
        server.stdout.readline()
        name = f"{os.path.basename(sys.executable)} serve.py"
        assert (watch.read(mark).deaths, watch.read(mark).still_running) == ((), ((server.pid, name),))
        assert watch.read(watch.mark()).still_running == ()
        server.kill()  # from outside the watch
    told = f"A process that used the GPU ({name}) was killed or crashed."
    assert (watch.read(mark).deaths, watch.read(mark).still_running) == (
        ((server.pid, told, None, name),),
        (),
    )


@pytest.mark.parametrize(("opener", "listed"), [("libcublasLt.so.13", 1), ("libnvidia-ml.so.1", 0)])
def test_a_library_that_loads_the_driver_lists_its_process_unless_it_only_monitors(
    watch, tmp_path, opener, listed
):
    source = '#include <dlfcn.h>\n__attribute__((constructor)) void load(void) { dlopen("libcuda.so.1", 1); }'
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / opener], input=source.encode(), check=True
    )
    with start(
        watch, f"exec {python(f'import ctypes, os, time; ctypes.CDLL({str(tmp_path / opener)!r}); {SERVE}')}"
    ) as server:
        server.stdout.readline()
        running = watch.read().still_running
        server.kill()
    assert len(running) == listed


def test_questions_about_the_card_are_counted(watch):
    deaths(watch, python(LOAD))
    assert watch.read().asked == 0
    deaths(watch, python(f"{USE}; driver.cuDeviceGetAttribute(ctypes.byref(ctypes.c_int()), 75, 0)"))
    assert watch.read().asked == 2


def test_more_processes_than_the_ledger_starts_with_room_for(watch):
    forks = "[os.waitpid(os.fork() or os._exit(driver.cuInit(0) + (n == 299)), 0) for n in range(300)]"
    assert deaths(watch, python(f"{USE}; {forks}")) == ["exited with status 1."]
    assert not watch.read().doubts
