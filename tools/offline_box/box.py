"""The working folder on the box: the unpacked wheelhouse, the tools, and commands with a common deadline."""

from __future__ import annotations

import contextlib
import lzma
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cuda12

ROOT = Path(__file__).resolve().parents[2]
_GRACE = 8  # seconds, for an interrupted run to close its record


class Box:
    def __init__(self, work: Path, seconds: float) -> None:
        self.work = work.resolve()
        self.wheels = self.work / "wheels"
        self.results = self.work / "results"
        self.deadline = time.monotonic() + seconds
        self.environ = {
            **{
                name: value for name, value in os.environ.items() if name != "GGML_CUDA_ENABLE_UNIFIED_MEMORY"
            },
            "GPUMATRIX_NO_MANAGED_MEMORY": "1",
            "HF_HUB_OFFLINE": "1",
            "CUDA12_LIBRARY_PATH": cuda12.library_path(self.work / "cuda12"),
            "PATH": os.pathsep.join([str(self.work / "tools" / "bin"), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join(map(str, [ROOT / "plugin", ROOT / "matrix", self.work / "tools"])),
            "PYTHONUNBUFFERED": "1",
        }

    def unpack(self, wheelhouse: Path) -> None:
        for folder in (self.wheels, self.results / "logs"):
            folder.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._unpack_one, wheelhouse.glob("*/*.xz")))
        shutil.copy(Path(__file__).with_name("gpumatrix.toml"), self.work)

    def set_up(self, wheelhouse: Path) -> None:
        """Installs the tools into the working folder; the box's own environment stays as it is."""
        if not (self.work / "tools").exists():
            tools = [str(self.wheels / archive.stem) for archive in wheelhouse.glob("tools/*.whl.xz")]
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
            subprocess.run([*pip, "--target", str(self.work / "tools"), *tools], check=True)
        for runtime in self.wheels.glob("nvidia_cuda_runtime_cu12-*.whl"):
            cuda12.arrange(self.work / "cuda12", runtime)

    def log(self, name: str) -> Path:
        return self.results / "logs" / f"{name.replace('/', '_')}.log"

    def run(self, name: str, command: Sequence[str], settings: Mapping[str, str] | None = None) -> bool:
        """Tells whether the command succeeded before the deadline."""
        started = time.monotonic()
        if started >= self.deadline:
            print(f"{name}: not started, as the time is up", flush=True)
            return False
        with self.log(name).open("wb") as log:
            process = subprocess.Popen(
                command,
                cwd=self.work,
                env={**self.environ, **(settings or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        try:
            outcome = f"exit status {process.wait(self.deadline - started)}"
        except subprocess.TimeoutExpired:
            outcome = "stopped, as the time is up"
        finally:
            _stop(process)
        print(f"{name}: {outcome}, after {time.monotonic() - started:.0f} s", flush=True)
        return process.returncode == 0

    def _unpack_one(self, archive: Path) -> None:
        if archive.stem.endswith(".tar"):
            if not (
                self.work / archive.stem.removesuffix(".tar")
            ).exists():  # new dates would force a rebuild
                with tarfile.open(archive) as sources:
                    sources.extractall(self.work, filter="data")
        elif not (self.wheels / archive.stem).exists():
            (self.wheels / archive.stem).write_bytes(lzma.decompress(archive.read_bytes()))


def _stop(process: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGINT, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE)
