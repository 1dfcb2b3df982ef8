import pytest

from pytest_gpumatrix._core.records.reader import read_record


class Ran:
    """A finished pytest run, with the record that it wrote."""

    def __init__(self, process, folder):
        self.process, self.status = process, process.ret
        self.output = f"{process.stdout}\n{process.stderr}"
        self.files = sorted(folder.glob("*.jsonl"))
        self.record = max(map(read_record, self.files), key=lambda record: record.run.started, default=None)

    @property
    def outcomes(self):
        """Test name -> outcome, or the cause of a skip. For runs that give each test one result."""
        outcomes = {_name(result): result.cause or result.outcome for result in self.record.results}
        assert len(outcomes) == len(self.record.results)
        return outcomes

    @property
    def outcomes_by_card(self):
        gpus = self.record.run.machine.gpus
        outcomes = {
            (_name(result), result.card is not None and gpus[result.card].name): result.cause
            or result.outcome
            for result in self.record.results
        }
        assert len(outcomes) == len(self.record.results)
        return outcomes

    def __getitem__(self, name):
        [result] = [result for result in self.record.results if _name(result) == name]
        return result


def _name(result):
    return result.check.rpartition("::")[2]


@pytest.fixture
def lean_pytester(pytester, monkeypatch):
    """Loads no plugin but ours, which halves the time of each run."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p gpumatrix")
    monkeypatch.setenv("COLUMNS", "160")
    return pytester


@pytest.fixture
def run(lean_pytester):
    """`run(source, *arguments)` runs pytest in a process of its own, with a record."""

    def run_source(source, *arguments):
        if source:
            lean_pytester.makepyfile(test_it=source)
        folder = lean_pytester.path / "records"
        process = lean_pytester.runpytest_subprocess(f"--gpumatrix-record={folder}", *arguments, timeout=240)
        return Ran(process, folder)

    return run_source


@pytest.fixture
def launching(pytester):
    """Each test that is given a card launches a kernel there, as a pass needs."""
    pytester.makeconftest(
        """
        import ctypes, pytest
        from pytest_gpumatrix._session import PLANNER

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_call(item):
            yield
            attempt = item.config.stash[PLANNER].observer._attempts.get(item)
            if attempt and attempt.placement.cards:
                ctypes.CDLL("libcuda.so.1").cuLaunchKernel(None)
        """
    )


@pytest.fixture
def fake_torch(pytester):
    """Enough of torch to be loaded, to start CUDA, to count allocations and to be poisoned."""
    pytester.mkdir("torch").joinpath("__init__.py").write_text("from . import cuda\n")
    (pytester.path / "torch" / "cuda.py").write_text(
        """
import collections, ctypes, types
started, poisoned, current, allocations = False, False, 0, collections.Counter()
def is_available(): return True
def is_initialized(): return started
def memory_stats(device): return {"allocation.all.allocated": allocations[device]}
def get_device_properties(device=0): return types.SimpleNamespace(name="real", major=9, minor=0)
def get_device_capability(device=0): return (9, 0)
def set_device(device): globals().update(current=device, started=True)
def allocate(device=None):
    globals().update(started=True)
    allocations[current if device is None else device] += 1
def compute(device=None):
    allocate(device)
    ctypes.CDLL("libcuda.so.1").cuLaunchKernel(None)
def synchronize(device=None):
    if poisoned:
        raise RuntimeError("CUDA error: device-side assert triggered")
"""
    )
