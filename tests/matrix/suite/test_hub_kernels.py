"""A check follows the default of fetching kernels, and a failed fetch is no library's fault."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from gpumatrix.suite import _hub
from pytest_gpumatrix._core.records import HUB_KERNELS_OFF

ROTARY = SimpleNamespace(repo_info=SimpleNamespace(repo_id="kernels-community/rotary", revision="abc123"))


@pytest.fixture(autouse=True)
def notes(monkeypatch):
    for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "USE_HUB_KERNELS"):
        monkeypatch.setenv(name, "")  # so that it is restored
        monkeypatch.delenv(name)
    monkeypatch.setattr(_hub, "is_installed", lambda name: True)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(manual_seed=int, initial_seed=int))
    monkeypatch.setattr(_hub, "note", (said := []).append)
    return said


@pytest.fixture
def run_check(monkeypatch):
    """Runs a check that fetches as transformers does. Gives the switch's value in each attempt."""

    def run(load, *, loaded=(), heeds_the_switch=True):
        repository = type("LayerRepository", (), {"load": lambda self: load()})
        kernels = SimpleNamespace(LayerRepository=repository, get_loaded_kernels=lambda: loaded)
        monkeypatch.setitem(sys.modules, "kernels", kernels)
        attempts = []

        def check():
            attempts.append(_hub.os.environ.get("USE_HUB_KERNELS"))
            if attempts[-1] != "0" or not heeds_the_switch:
                try:  # noqa: SIM105
                    repository().load()
                except FileNotFoundError:
                    pass

        _hub.with_default_kernels(check)()
        return attempts

    return run


def raises(error, module="kernels", cause=None):
    def load():
        try:
            if cause:
                cause()
        except OSError as first:
            raise error from first
        exec("raise error", {"__name__": module, "error": error})

    return load


def test_a_fetched_kernel_is_named_with_its_revision(run_check, notes):
    assert run_check(lambda: None, loaded=[ROTARY]) == [None]
    assert notes == ["Kernels from the Hub in this process: kernels-community/rotary@abc123"]


@pytest.mark.parametrize(
    "load",
    [
        raises(OSError("503"), "huggingface_hub.utils"),
        raises(FileNotFoundError("which the library swallows"), "huggingface_hub.file_download"),
        raises(ValueError("publisher not verified"), cause=raises(OSError("no route"), "huggingface_hub")),
    ],
)
def test_a_failed_download_runs_the_check_again_with_the_switch_off(run_check, notes, load):
    assert run_check(load) == [None, "0"]
    assert notes[0].startswith("Not fetched from the Hub: ")
    assert notes[1:] == [HUB_KERNELS_OFF]
    assert "USE_HUB_KERNELS" not in _hub.os.environ


def test_offline_a_kernel_that_is_not_cached_is_a_failed_fetch(run_check, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert run_check(raises(ValueError("not available in the local cache"))) == [None, "0"]


@pytest.mark.parametrize("offline", ["0", "1"])
def test_a_kernel_that_does_not_load_is_a_fault(run_check, monkeypatch, offline):
    monkeypatch.setenv("HF_HUB_OFFLINE", offline)
    with pytest.raises(OSError, match="undefined symbol"):
        run_check(raises(OSError("undefined symbol")))


def test_a_switch_that_the_user_set_is_said_too(run_check, notes, monkeypatch):
    monkeypatch.setenv("USE_HUB_KERNELS", "NO")
    assert (run_check(raises(OSError("never called"))), notes) == (["0"], [HUB_KERNELS_OFF])


def test_a_fetch_that_cannot_be_turned_off_is_a_skip(run_check):
    with pytest.raises(pytest.skip.Exception, match="could not be fetched"):
        run_check(raises(OSError("503"), "huggingface_hub"), heeds_the_switch=False)


@pytest.mark.parametrize("is_up", [True, False])
def test_the_libraries_go_offline_only_where_the_hub_does_not_answer(monkeypatch, is_up):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as hub:  # it answers with an error page
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(_hub, "_PATIENCE", 30 if is_up else 0.05)
        if is_up:
            threading.Thread(target=hub.handle_request, daemon=True).start()

        _hub.go_offline_without_a_hub.__wrapped__()

    assert _hub.os.environ.get("HF_HUB_OFFLINE") == (None if is_up else "1")
