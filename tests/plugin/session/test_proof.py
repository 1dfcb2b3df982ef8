"""A pass is recorded only where it is proved."""

import pytest

from tests.support.driver import H100, P40

CARD = """
import ctypes, os, subprocess, sys, time, pytest
LAUNCH = "import ctypes, os, sys; cu = ctypes.CDLL('libcuda.so.1'); cu.cuInit(0); cu.cuLaunchKernel(None)"
driver = ctypes.CDLL("libcuda.so.1")
def launch(): exec(LAUNCH)
def child(then): subprocess.run([sys.executable, "-S", "-c", f"{LAUNCH}; {then}"])
def server(then):
    code = f"{LAUNCH}; print(flush=True); sys.stdin.read(); {then}"
    process = subprocess.Popen([sys.executable, "-S", "-c", code], stdin=-1, stdout=-1)
    process.stdout.readline()
    return process
"""
WAYS = pytest.mark.parametrize(
    "options", [(), ("--gpumatrix-isolate",), ("-p", "xdist", "-n1")], ids=["plain", "isolated", "xdist"]
)


@WAYS
def test_each_process_that_used_the_card_must_end_well(run, cards, options):
    cards(P40)
    tests = """
@pytest.fixture(scope="module")
def broken(): child("os.abort()")
@pytest.fixture
def dies_in_teardown():
    process = server("os.abort()")
    yield
    process.communicate()
left = []
def test_good_child(gpu): child("os._exit(0)")
def test_stopped_child(gpu): process = server("pass"); process.terminate(); process.wait()
def test_dead_child(gpu): child("sys.exit(3)"); launch()
def test_dead_fixture(gpu, broken): launch()
def test_shares_it(gpu, broken): launch()
def test_teardown(gpu, dies_in_teardown): pass
def test_leaves_one(gpu): left.append(server("os.abort()"))
def test_in_which_it_dies(): left.pop().communicate()
def test_later(gpu): launch()
def test_leaves_one_that_dies_after_pytest(gpu): left.append(server("os.abort()"))
"""
    ran = run(CARD + tests, *options)
    passes = {name for name, outcome in ran.outcomes.items() if outcome == "passed"}
    assert passes == {"test_good_child", "test_stopped_child", "test_later"}
    assert {result.outcome for result in ran.record.results} == {"passed", "skipped"}
    assert "exited with status 3" in ran["test_dead_child"].reason


def test_whose_work_a_shared_fixture_does(run, cards):
    cards(P40)
    tests = """
@pytest.fixture(scope="module")
def context(): launch()
@pytest.fixture(scope="module")
def hidden(): launch()
@pytest.fixture(scope="module", autouse=True)
def warm_up(context, request): request.getfixturevalue("hidden")
@pytest.fixture(scope="module")
def model(): launch()
@pytest.fixture(scope="module")
def broken(): child("os.abort()")
def test_first_idle(gpu): pass
def test_idle(gpu): pass
def test_names_it(gpu, context): pass
@pytest.mark.usefixtures("model")
def test_uses_it(gpu): pass
def test_asks_for_it(gpu, request): request.getfixturevalue("model")
@pytest.mark.parametrize("n", range(2))
def test_asks_for_a_broken_one(gpu, request, n): request.getfixturevalue("broken"); launch()
"""
    passes = {name for name, outcome in run(CARD + tests).outcomes.items() if outcome == "passed"}
    assert passes == {"test_names_it", "test_uses_it", "test_asks_for_it"}


@WAYS
def test_a_shared_fixture_that_ends_badly_spoils_the_tests_that_rest_on_it(run, options):
    tests = """
        import os, pytest
        @pytest.fixture(scope="session")
        def engine(): yield; os.abort()
        @pytest.fixture(scope="class")
        def model(): yield; raise RuntimeError("the model leaked")
        class TestSome:
            def test_model(self, model): pass
            def test_last_of_class(self): pass
        def test_engine(engine): pass
        def test_alone(): pass
        def test_last(): pass
    """
    assert run(tests, *options).outcomes == {
        "test_model": "other",
        "test_last_of_class": "failed",
        "test_engine": "other",
        "test_alone": "passed",
        "test_last": "crashed",
    }


def test_a_card_needs_work_and_an_early_failure_is_the_cards(run, cards):
    cards(P40)
    tests = """
@pytest.mark.pascal
def test_fell_back(): pass
def test_vouches(gpu): gpu.confirm_use()
def test_refuses(): driver.cuInit(0); raise RuntimeError("too old")
def test_unrelated(): raise RuntimeError("no matter of the card")
def test_crashes(): launch(); os.abort()
"""
    assert run(CARD + tests).outcomes_by_card == {
        ("test_fell_back", "Tesla P40"): "other",
        ("test_vouches", "Tesla P40"): "passed",
        ("test_refuses", "Tesla P40"): "failed",
        ("test_unrelated", False): "failed",
        ("test_crashes", "Tesla P40"): "crashed",
    }


@pytest.mark.parametrize("where", ["import", "fixture"])
def test_a_kernel_that_did_not_run_spoils_the_tests_that_rest_on_it(run, cards, where):
    cards(H100)
    tests = f"""
def unchecked(): driver.cuInit(0); driver.cuModuleLoadData(ctypes.byref(ctypes.c_size_t()), b".target sm_80")
{"unchecked()" * (where == "import")}
@pytest.fixture(scope="module")
def model(): {"unchecked()" if where == "fixture" else "pass"}
def test_first(gpu, model): launch()
def test_second(gpu, model): launch()
"""
    assert set(run(CARD + tests, "--gpumatrix-emulate=T4").outcomes.values()) == {"emulation"}


PROFILER = """
import types
from . import cuda
events, active = [], []
def kernel(name): active and events.append(name)
class profile:
    def __init__(self, activities): self.profiler = self.kineto_results = self
    def start(self): autograd.profiler._prepare_profiler(); assert not active; active.append(self)
    def stop(self): active.remove(self); self.names, events[:] = list(events), []
    def events(self):
        on_card = types.SimpleNamespace(name="CUDA")
        return [types.SimpleNamespace(name=n.__str__, device_type=lambda: on_card) for n in self.names]
profiler = types.SimpleNamespace(profile=profile, ProfilerActivity=types.SimpleNamespace(CUDA=1))
autograd = types.SimpleNamespace(
    _profiler_enabled=bool, profiler=types.SimpleNamespace(_prepare_profiler=int))
"""


def test_without_the_library_a_kernel_that_torch_sees_serves(
    run, cards, fake_torch, pytester, monkeypatch, tmp_path
):
    cards(P40)
    monkeypatch.setenv("CC", "none")
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path))
    (pytester.path / "torch" / "__init__.py").write_text(PROFILER)
    ran = run("""
        import pytest, torch
        @pytest.fixture(scope="session", autouse=True)
        def warm_up(): torch.kernel("fill")
        def test_warmed_up(gpu): pass
        def test_computes(gpu): torch.kernel("gemm")
        def test_copies(gpu): torch.cuda.allocate(); torch.kernel("Memcpy HtoD")
        def test_profiles(gpu): torch.kernel("gemm"); own = torch.profile([]); own.start(); own.stop()
    """)
    assert list(ran.outcomes.values()) == ["other", "passed", "other", "passed"]
    assert "needs a C compiler" in ran["test_copies"].reason


@pytest.mark.parametrize(("file", "table"), [("gpumatrix.toml", ""), ("pyproject.toml", "tool.gpumatrix.")])
def test_the_configs_rules_hold_without_the_runner(run, pytester, monkeypatch, file, table):
    settings = f"[{table[:-1]}]\n" * bool(table) + "tests = ['tests']\ngroup_by = 'file'\n"
    rule = f"[[{table}rules]]\nmatch = 'tests/test_a.py'\nfeature = 'f'\n"
    (pytester.path / file).write_text(settings + rule, encoding="utf-8" if table else "utf-16")
    pytester.makepyfile(**{"tests/test_a": "def test_it(): pass"})
    monkeypatch.chdir("tests")
    record = run(None).record
    assert [(check.id, check.feature) for check in record.checks] == [("tests/test_a.py::test_it", "f")]
    assert record.run.group_by == "file"

    (pytester.path / file).write_text(settings + rule.replace("match", "matches"))
    refused = run(None)
    assert refused.status == pytest.ExitCode.USAGE_ERROR
    assert f"{file}: rule 1: unknown key 'matches'" in refused.output
