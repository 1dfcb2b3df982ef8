"""A small table of model sizes, in place of the simulated one."""

import pytest

from gpumatrix._compat import model_sizes

_GIB = 2**30
_MODELS = ["Tiny 1B", "Middle 8B", "Huge 70B"]


def _needs(*gibibytes):
    return {name: dict.fromkeys(("room", "peak"), size * _GIB) for name, size in zip(_MODELS, gibibytes)}


@pytest.fixture
def small_table(monkeypatch):
    simulated = {
        "packages": {"torch": "2.11.0"},
        "needs": {"4bit-inference": _needs(1, 6, 40), "qlora-training": _needs(2.2, 9, 50)},
    }
    tuning = ["--method", "qlora", "--seq", "512", "--checkpointing"]
    table = {
        "features": {
            "4bit-inference": {"options": ["--quantize", "4bit"], "seq": 2048, "models": _MODELS},
            "qlora-training": {"options": tuning, "seq": 512, "models": _MODELS},
        },
        "capabilities": dict.fromkeys(("6.1", "8.0", "8.6"), simulated),
    }
    monkeypatch.setattr(model_sizes, "_table", lambda: table)
