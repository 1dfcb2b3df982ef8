import sys

import pytest

from tests.support.driver import H100

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="dies in the ways of POSIX")

WAYS = """
import ctypes, os, signal, pytest
libc = ctypes.PyDLL(None)  # keeps the GIL
def segfault(): ctypes.string_at(0)
def abort(): libc.abort()
def exit_0(): libc.exit(0)
def exit_1(): libc.exit(1)
def out_of_memory(): os.kill(os.getpid(), signal.SIGKILL)
def hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while True: libc.sleep(100)
"""
CAUSES = {
    "segfault": "SIGSEGV",
    "abort": "SIGABRT",
    "exit_0": "exited with status 0",
    "exit_1": "exited with status 1",
    "out_of_memory": "SIGKILL",
    "hang": "passed the limit of 1 s",
}


def test_each_death_is_one_result_with_its_cause_output_and_stack(run):
    tests = "".join(f"def test_{way}(): libc.printf(b'last words'); {way}()\n" for way in CAUSES)
    ran = run(WAYS + tests + "def test_after(): pass", "--gpumatrix-timeout=1")
    ran.process.assert_outcomes(failed=6, passed=1)
    for way, cause in CAUSES.items():
        result = ran[f"test_{way}"]
        assert result.outcome == ("hung" if way == "hang" else "crashed")
        assert cause in result.reason
        assert "Last output:\nlast words" in result.detail
        assert f"test_{way}" in result.detail.partition("Python stack:")[2]


@pytest.mark.slow
@pytest.mark.stress
@pytest.mark.parametrize("options", [(), ("-n", "2")], ids=["alone", "side-by-side"])
def test_200_tests_of_which_40_die_give_200_right_results(run, pytester, options):
    source = f"""{WAYS}
WAYS, PHASES = [segfault, abort, exit_0, exit_1, out_of_memory, hang], ["setup", "call", "teardown"]
def die(number, phase):
    if number % 5 == 0 and PHASES[number // 30 % 3] == phase: WAYS[number // 5 % 6]()
@pytest.fixture
def around(number):
    with open("begun", "a") as file: print(number, file=file)
    die(number, "setup")
    yield
    die(number, "teardown")
@pytest.mark.parametrize("number", range(200))
def test_it(number, around):
    die(number, "call")
    assert number % 50 != 1
"""
    ran = run(source, "--gpumatrix-timeout=1", *options)

    def expected(number):
        if number % 5 == 0:
            return "hung" if number // 5 % 6 == 5 else "crashed"
        return "failed" if number % 50 == 1 else "passed"

    assert ran.outcomes == {f"test_it[{number}]": expected(number) for number in range(200)}
    assert sorted(map(int, (pytester.path / "begun").read_text().split())) == list(range(200))
    assert ran.status == 1


@pytest.mark.parametrize("phase", ["setup", "teardown"])
def test_a_death_in_a_fixture_belongs_to_its_test(run, phase):
    body = "segfault(); yield" if phase == "setup" else "yield; segfault()"
    source = f"{WAYS}@pytest.fixture\ndef bad(): {body}\ndef test_it(bad): pass\ndef test_after(): pass"
    ran = run(source, "--gpumatrix-isolate")
    assert (ran.status, ran.outcomes) == (1, {"test_it": "crashed", "test_after": "passed"})
    assert f"during {phase}" in ran["test_it"].reason


@pytest.mark.parametrize("options", [(), ("-n2",), ("test_a.py::test_a", "test_it.py", "test_z.py")])
def test_a_death_while_collecting_costs_only_that_module(run, pytester, options):
    # pytest 7 catches a SystemExit itself, as an ordinary error of collection.
    exits = "raise SystemExit(0)" if pytest.version_tuple >= (8, 1) else WAYS + "abort()"
    pytester.makepyfile(test_a=WAYS + "exit_0()\ndef test_a(): pass", test_z=exits)
    ran = run("def test_it(): pass", "--gpumatrix-isolate", *options)
    assert ran.outcomes == {"test_a.py": "crashed", "test_it": "passed", "test_z.py": "crashed"}
    assert ran.status == 1


def test_imports_do_not_count_against_the_limit_and_are_paid_once(run, pytester):
    slow = "import time\ntime.sleep(1.5)\nopen('imports', 'a').write('.')"
    pytester.makepyfile(at_the_top=slow, inside=slow)
    ran = run(
        "import at_the_top\ndef test_a(): import inside\ndef test_b(): import inside", "--gpumatrix-timeout=1"
    )
    assert ran.outcomes == {"test_a": "passed", "test_b": "passed"}
    assert (pytester.path / "imports").read_text() == ".."


@pytest.mark.parametrize(
    "poison",
    [
        "torch.cuda.started = torch.cuda.poisoned = True",
        "ctypes.CDLL('libcuda.so.1'); os.environ['FAKE_DRIVER_POISON'] = '1'",
    ],
    ids=["torch", "driver"],
)
def test_a_poisoned_context_fails_its_test_and_no_other(run, cards, fake_torch, poison):
    cards(H100)
    ran = run(
        f"""
        import ctypes, os, torch
        def poison(): {poison}
        def test_quiet(): poison()
        def test_innocent(): assert not torch.cuda.poisoned and "FAKE_DRIVER_POISON" not in os.environ
        def test_loud(): poison(); assert False
        def test_innocent_too(): test_innocent()
        """,
        "--gpumatrix-isolate",
    )
    ran.process.assert_outcomes(failed=2, passed=2)
    assert "poisoned" in ran["test_quiet"].reason


def test_a_crash_as_the_interpreter_ends_is_no_success(run):
    ran = run(WAYS + "import atexit\ndef test_it(): atexit.register(segfault)", "--gpumatrix-isolate")
    assert (ran.status, ran.outcomes) == (1, {"test_it": "crashed"})
    assert "killed by SIGSEGV after its worker's last test" in ran.output


def test_a_forked_child_that_returns_into_pytest_adds_no_results(run):
    source = "import os\ndef test_forks():\n    if os.fork(): os.wait()\ndef test_after(): pass"
    assert run(source, "--gpumatrix-isolate").outcomes == {"test_forks": "passed", "test_after": "passed"}
