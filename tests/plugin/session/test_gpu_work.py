"""What tests do on the card, as the preloaded library sees it or torch knows it."""

import pytest

from pytest_gpumatrix._core.records import Rule, RunContext
from tests.plugin.emulation.conftest import library  # noqa: F401
from tests.plugin.emulation.images import cubin, fatbin_of
from tests.support.driver import H100, P40

CARD = """
import ctypes, os, pytest
from ctypes import byref, c_size_t
driver = ctypes.CDLL("libcuda.so.1")
driver.cuInit(0)
def launch(function=None): assert driver.cuLaunchKernel(function) == 0
def allocate(mebibytes):
    address = c_size_t()
    if driver.cuMemAlloc_v2(byref(address), c_size_t(mebibytes << 20)): raise MemoryError
    driver.cuMemFree_v2(address)
def run_kernel(image):
    module, function = c_size_t(), c_size_t()
    assert driver.cuModuleLoadData(byref(module), image) == 0
    driver.cuModuleGetFunction(byref(function), module, b"kernel")
    launch(function)
"""
UNMARKED = """
import torch
@pytest.fixture(scope="session", autouse=True)
def warm_up(): torch.cuda.started = True; launch()
@pytest.fixture(scope="module")
def trained(): launch()
def test_cpu(): pass
def test_large(): allocate(300); launch(); launch()
def test_small(): allocate(100); launch(); assert False
def test_first_user(trained): pass
def test_second_user(trained): pass
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_fails_early(device): assert False
def test_fell_back(gpu): pass
def test_managed(): assert driver.cuMemAllocManaged(byref(c_size_t()), c_size_t(64), 1) == 0; launch()
"""


@pytest.mark.parametrize(
    "options", [(), ("--gpumatrix-isolate",), ("-p", "xdist", "-n2")], ids=["plain", "isolated", "xdist"]
)
def test_a_test_counts_for_where_it_worked(run, cards, fake_torch, monkeypatch, options):
    cards(P40)
    monkeypatch.setenv("GPUMATRIX_NO_MANAGED_MEMORY", "1")  # the fake driver aborts if it gets any
    ran = run(CARD + UNMARKED, *options)
    on_card = {"test_large", "test_first_user", "test_second_user", "test_managed"}
    assert ran.outcomes_by_card == {
        **{(name, "Tesla P40"): "passed" for name in (*on_card, "test_fell_back")},
        ("test_cpu", False): "passed",
        ("test_small", "Tesla P40"): "failed",
        ("test_fails_early[cpu]", False): "failed",
        ("test_fails_early[cuda]", "Tesla P40"): "failed",
    }
    assert [result.check for result in ran.record.results if result.cuda_unused] == [
        ran["test_fell_back"].check
    ]
    used = [(ran[name].launches, ran[name].peak_memory >> 20) for name in ("test_large", "test_small")]
    assert used == [(2, 300), (1, 100)]
    seen = {check.id.partition("::")[2] for check in ran.record.checks if check.seen and check.gpu}
    assert seen == {*on_card, "test_small", "test_fails_early[cuda]"}
    assert len(ran.record.checks) == len(ran.record.results)
    assert "pinned host memory" in ran["test_managed"].notes[0]


def test_managed_memory_from_an_import_counts_for_every_test(run, cards, monkeypatch):
    cards(P40)
    monkeypatch.setenv("GPUMATRIX_NO_MANAGED_MEMORY", "1")
    ran = run(
        CARD + "driver.cuMemAllocManaged(byref(c_size_t()), c_size_t(64), 1)\ndef test_a(gpu): launch()"
    )
    assert ran["test_a"].pinned_memory


def test_a_crash_in_a_worker_of_xdist_counts_for_where_the_test_worked(run, cards):
    cards(P40)
    tests = """
def test_gpu(): launch()
def test_cpu_crash(): os._exit(3)
def test_gpu_crash(): launch(); os._exit(3)
"""
    assert run(CARD + tests, "-p", "xdist", "-n1", "--max-worker-restart=1").outcomes_by_card == {
        ("test_gpu", "Tesla P40"): "passed",
        ("test_cpu_crash", False): "crashed",
        ("test_gpu_crash", "Tesla P40"): "crashed",
    }


def test_managed_memory_is_kept_from_the_driver_without_any_option(lean_pytester, cards, monkeypatch):
    cards(P40)
    monkeypatch.setenv("GPUMATRIX_NO_MANAGED_MEMORY", "1")
    lean_pytester.makepyfile(
        test_it=f"{CARD}driver.cuMemAllocManaged(byref(c_size_t()), 64, 1)\ndef test(): pass"
    )
    lean_pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_without_a_compiler_an_allocation_proves_nothing_and_marked_tests_are_held_back(
    run, cards, fake_torch, monkeypatch, tmp_path
):
    cards(P40)
    for name, value in {"CC": "none", "GPUMATRIX_CACHE": tmp_path, "GPUMATRIX_NO_MANAGED_MEMORY": 1}.items():
        monkeypatch.setenv(name, str(value))
    ran = run("""
        import pytest, torch
        def test_gpu(): torch.cuda.allocate()
        def test_cpu(): pass
        @pytest.mark.managed_memory
        def test_managed(): pass
    """)
    expected = {("test_gpu", "Tesla P40"): "other", ("test_cpu", False): "passed"}
    assert ran.outcomes_by_card == {**expected, ("test_managed", "Tesla P40"): "other"}
    assert "torch was not seen to run a kernel" in ran["test_gpu"].reason
    assert (ran["test_gpu"].launches, ran["test_gpu"].peak_memory) == (None, None)
    assert "cannot stop others: emulation needs a C compiler" in ran.output


def test_what_a_profile_saw_decides_the_result(run, cards, library):  # noqa: F811
    cards(H100)
    code = cubin(90, kernel=4096)
    newer = library("libnewer.so", fatbin_of(sm_90=code))
    both = library("libkernels.so", fatbin_of(sm_75=code, sm_90=code))
    source = f"""{CARD}
ONLY_THE_CARDS = {fatbin_of(sm_75=code)!r}
def run_substitute(): ctypes.CDLL({both!r}).run(b"kernel", 0)
@pytest.fixture(scope="module")
def doubtful():
    with pytest.raises(AssertionError): run_kernel(ONLY_THE_CARDS)
def test_card(gpu): launch(); assert (gpu.name, gpu.memory) == ("Tesla T4", 15 << 30)
def test_substitute(): run_substitute()
def test_too_large(): allocate(20000)
def test_floor(): assert driver.cuFuncSetAttribute(None, 8, 100000) == 0
def test_unchecked_launch(): ctypes.CDLL({newer!r}).run(b"kernel", 0)
def test_crash(): launch(); os.abort()
def test_doubt_outranks_a_failure(): run_kernel(ONLY_THE_CARDS)
def test_and_a_pass(doubtful): pass
def test_that_shares_the_fixture(doubtful): pass
@pytest.mark.hardware(silicon="its units")
def test_silicon_with_a_substitute(): run_substitute()
@pytest.mark.hardware(silicon="its units")
def test_silicon_with_its_own_code(): run_kernel(b".target sm_75")
"""
    ran = run(source, "--gpumatrix-emulate=T4")
    assert list(ran.outcomes.values()) == [
        *("passed", "passed", "failed", "failed", "emulation", "crashed"),
        *["emulation"] * 5,
    ]
    ran.process.assert_outcomes(passed=2, failed=3, skipped=6)
    assert {result.card for result in ran.record.results} == {0}
    assert (ran.record.run.profile.card, ran.record.run.profile.memory) == ("Tesla T4", 15 << 30)
    assert ran["test_substitute"].stand_ins == ("libkernels.so",)
    assert "in place of" in ran["test_substitute"].notes[0]
    assert (ran["test_too_large"].out_of_memory, ran["test_floor"].out_of_memory) == (True, False)
    assert "shared memory" in ran["test_floor"].reason


def test_rules_mark_tests_as_they_are(run, cards, launching, pytester):
    cards(P40)
    rules = (
        Rule(match="int8 and cuda", hardware={"cc": ">=7.5"}, feature="int8"),
        Rule(marks="theirs", hardware={}),
        Rule(match="deep/test_it.py", feature="rest"),
    )
    RunContext(rules=rules).save(pytester.path / "context.json")
    pytester.makeini("[pytest]\nmarkers = theirs\n  hardware")
    source = """
        import pytest
        @pytest.mark.parametrize("device", ["cpu", "cuda"])
        def test_int8(device): pass
        @pytest.mark.theirs
        @pytest.mark.feature("own")
        def test_marked(): pass
    """
    pytester.makepyfile(**{"deep/test_it": source})
    ran = run("", "--gpumatrix-context=context.json", "--gpumatrix-isolate", "--strict-markers")
    assert list(ran.outcomes.values()) == ["passed", "floor", "passed"]
    checks = [(check.feature, check.gpu) for check in ran.record.checks]
    assert checks == [("rest", False), ("int8", True), ("own", True)]


def test_a_missing_test_dependency_is_no_failure_of_the_library(run, pytester):
    pytester.makepyfile(test_a="import not_installed", test_b="import library", library="import its_need")
    source = "def test_late(): import late\ndef test_fixture(mocker): pass\ndef test_gone(): import os.gone"
    ran = run(source, "--continue-on-collection-errors")
    assert ran.outcomes == {
        **dict.fromkeys(["test_a.py", "test_late", "test_fixture"], "other"),
        **dict.fromkeys(["test_b.py", "test_gone"], "failed"),
    }
    assert ran["test_a.py"].reason == "set-up error: the tests import not_installed, which is not installed"
    assert ran.status == 1


LEFT_RUNNING = """
import multiprocessing, threading, time
class Worker:
    def __init__(self, kind):
        self.asked, self.done = multiprocessing.Semaphore(0), multiprocessing.Semaphore(0)
        time.sleep(0.02)
        kind(target=self.serve, daemon=True).start()
        time.sleep(0.02)
    def serve(self):
        while self.asked.acquire(): launch(); self.done.release()
    def launch(self): self.asked.release(); self.done.acquire()
left = []
@pytest.fixture(scope="module")
def server(): return Worker(KIND)
def test_starts_it(gpu): left.append(Worker(KIND)); left[0].launch()
def test_idle_meanwhile(gpu): left[0].launch()
def test_busy_meanwhile(gpu): left[0].launch(); launch()
def test_first_client(gpu, server): server.launch()
def test_second_client(gpu, server): server.launch(); left[0].launch()
"""


@pytest.mark.parametrize("kind", ["threading.Thread", "multiprocessing.get_context('fork').Process"])
def test_what_an_earlier_test_left_running_works_for_no_later_one(run, cards, kind):
    cards(P40)
    ran = run(CARD + LEFT_RUNNING.replace("KIND", kind), "--gpumatrix-isolate")
    assert {result.check.partition("::")[2]: result.launches for result in ran.record.results} == {
        "test_starts_it": 1,
        "test_idle_meanwhile": 0,
        "test_busy_meanwhile": 1,
        "test_first_client": 1,
        "test_second_client": 1,
    }
    assert ran["test_idle_meanwhile"].outcome == "skipped"
