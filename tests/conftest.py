import os
import signal

import pytest
from hypothesis import settings

from tests.support.driver import cards, fake_driver_folder  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the processes that tests send it to.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    if not config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path_factory):
    """The tests see no real GPU and none of the user's settings, and leave the user's cache alone."""
    for name in [name for name in os.environ if name.startswith(("GPUMATRIX_", "PYTEST_XDIST_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1" if os.name == "nt" else "")  # Windows drops an empty one
    monkeypatch.setenv("GPUMATRIX_CACHE", str(tmp_path_factory.getbasetemp() / "gpumatrix-cache"))
