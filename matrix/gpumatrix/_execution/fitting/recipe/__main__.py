"""Answers requests, a line of JSON each, so that the libraries are imported and the model is loaded once."""

from __future__ import annotations

import ctypes
import gc
import json
import os
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

gc.disable()  # the imports make millions of objects, and no garbage

import torch  # noqa: E402

from .blueprint import Blueprint, Unserved  # noqa: E402
from .loading import load  # noqa: E402
from .routing import spread_tokens_over_experts  # noqa: E402
from .steps import Unproved, work  # noqa: E402


class Server:
    model: Any = None

    def describe(self, settings: dict[str, Any]) -> dict[str, Any]:
        self.blueprint = Blueprint.read(Path.cwd(), to_train=settings["method"] != "infer")
        self.skeleton = self.blueprint.skeleton()
        for library in settings["libraries"]:
            import_module(library)
        gc.freeze()
        gc.enable()
        return self.blueprint.describe(self.skeleton)

    def tidy(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Leaves only the model on the card, as transformers' Trainer does before its first step."""
        gc.collect()
        if torch.cuda.is_initialized():
            torch._C._cuda_clearCublasWorkspaces()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        return {"held": torch.cuda.memory_allocated()}

    def unload(self, settings: dict[str, Any]) -> dict[str, Any]:
        self.model = None
        return self.tidy(settings)

    def load(self, settings: dict[str, Any]) -> dict[str, Any]:
        self.model = load(self.blueprint, self.skeleton, settings, Path.cwd())
        return {"allocated": torch.cuda.max_memory_allocated()}

    def work(self, settings: dict[str, Any]) -> dict[str, Any]:
        parts = work(self.model, self.blueprint, settings)
        return {"allocated": torch.cuda.max_memory_allocated(), **parts}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        ctypes.CDLL(None).gpumatrix_allow_overdraft(int(request["overdraft"]))
        try:
            return dict(getattr(self, request["do"])(request["settings"]))
        except Unserved as error:
            return {"unserved": str(error)}
        except Unproved as error:
            return {"unproved": str(error)}
        except Exception as error:
            is_memory = isinstance(error, torch.cuda.OutOfMemoryError)
            in_one_line = " ".join([f"{type(error).__name__}:", *str(error).split()])
            return {"error": f"{traceback.format_exc()}{in_one_line}", "out_of_memory": is_memory}


def main() -> None:
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # the libraries print too
        spread_tokens_over_experts()
        server = Server()
        for line in sys.stdin:
            print(f"\nanswer:{json.dumps(server.answer(json.loads(line)))}", file=answers, flush=True)


main()
