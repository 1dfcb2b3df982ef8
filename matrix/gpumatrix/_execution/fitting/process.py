"""The process in which the recipe runs on a simulated card."""

from __future__ import annotations

import json
import os
import select
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pytest_gpumatrix._core import ProgramError, Supervised
from pytest_gpumatrix._core.hardware import Profile
from pytest_gpumatrix._emulation import EmulationError, Observed, Watch, prove_preloads
from pytest_gpumatrix._simulation import simulating

from ..._base import RunError, one_line
from ..stacks import Environment
from ..try_command import Ended
from .model_config import ModelConfig
from .settings import Settings

_RECIPE = Path(__file__).with_name("recipe")
_SECONDS = 900
_ANSWER = b"answer:"
#: Nothing is fetched, and the CPU's few sums need no threads.
_VARIABLES = {
    "HF_HUB_OFFLINE": "1",
    "USE_HUB_KERNELS": "0",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "OMP_NUM_THREADS": "1",
}


class Reply(NamedTuple):
    said: dict[str, Any]  # empty if the process died or hangs
    ended: Ended  # as if the request had been a program of its own
    observed: Observed


class RecipeProcess:
    def __init__(self, config: ModelConfig, profile: Profile, environment: Environment) -> None:
        try:
            with ExitStack() as resources:
                folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="gpumatrix-fit-")))
                (folder / "config.json").write_text(json.dumps(config.content), encoding="utf-8")
                (folder / "recipe").symlink_to(_RECIPE)
                self._log = resources.enter_context((folder / "log").open("a+b"))
                self._watch = resources.enter_context(Watch.start())
                variables = (
                    environment.compiling(environment.environ()) | _VARIABLES | {"TMPDIR": str(folder)}
                )
                variables.pop("PYTORCH_NO_CUDA_MEMORY_CACHING", None)  # torch would count nothing
                variables = simulating(profile, variables, self._watch)
                prove_preloads(variables)
                command: list[str | Path] = [
                    environment.interpreter.executable,
                    *environment.python_flags,
                    "-m",
                    "recipe",
                ]
                pipe = subprocess.PIPE
                self._program = Supervised(
                    command,
                    env=variables,
                    cwd=folder,
                    stdin=pipe,
                    stdout=pipe,
                    stderr=self._log,
                    scratch=folder,
                )
                resources.callback(self._stop)
                self.close = resources.pop_all().close
        except (EmulationError, ProgramError, OSError) as error:
            raise RunError(f"the simulation cannot start: {one_line(str(error))}") from None

    def ask(self, request: str, settings: Settings, overdraft: bool) -> Reply:
        """With `overdraft` the card gives whatever memory is asked for."""
        assert self._program.stdin
        mark, logged = self._watch.mark(), self._log.seek(0, os.SEEK_END)
        told = {**settings.as_json(), "libraries": settings.libraries}
        line = json.dumps({"do": request, "settings": told, "overdraft": overdraft})
        with suppress(BrokenPipeError):
            os.write(self._program.stdin.fileno(), f"{line}\n".encode())
        said = self._answer()
        self._log.seek(max(logged if request != "describe" else 0, self._log.seek(0, os.SEEK_END) - 2**16))
        output = self._log.read().decode(errors="replace") + (said or {}).get("error", "")
        status = self._program.status if said is None else int("error" in said)
        return Reply(said or {}, Ended(status, output), self._watch.read(mark))

    def _answer(self) -> dict[str, Any] | None:
        assert self._program.stdout
        source, text, give_up = self._program.stdout.fileno(), b"", time.monotonic() + _SECONDS
        while not (_ANSWER in text and text.endswith(b"}\n")):
            if select.select([source], [], [], 0.1)[0] and (chunk := os.read(source, 2**16)):
                text += chunk
            elif self._program.wait(0.01) or time.monotonic() > give_up:
                return None
        return dict(json.loads(text.partition(_ANSWER)[2]))

    def _stop(self) -> None:
        self._program.close()
        for pipe in filter(None, (self._program.stdin, self._program.stdout)):
            pipe.close()
