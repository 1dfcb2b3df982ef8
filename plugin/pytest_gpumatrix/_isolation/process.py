"""One worker process, as its supervisor holds it."""

from __future__ import annotations

import codecs
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._emulation import Watch, under_profile
from . import watchdog
from .crash_log import ERROR_LOG, OUTPUT_LOG
from .messages import Died, decode, encode

# The supervisor's path comes first, so that the worker finds the same plugin, pytest and tests.
_START_WORKER = (
    "import os, sys; sys.path[:] = os.environ.pop('GPUMATRIX_WORKER_PATH').split(os.pathsep); "
    "from pytest_gpumatrix._isolation.worker import main; main()"
)
#: Ctrl-C and a kill of the process group reach the supervisor alone, which leaves the watchdog to clean up.
_APART: dict[str, Any] = {"creationflags": 0x200} if sys.platform == "win32" else {"start_new_session": True}


class WorkerProcess:
    """Puts `(owner, message)` into `events` for all that the worker says, and a `Died` last."""

    def __init__(
        self,
        environment: Mapping[str, str],
        place: Path,
        events: queue.Queue[Any],
        owner: object,
        watch: Watch | None = None,
    ) -> None:
        self.watch = watch
        if watch:
            environment = under_profile(None, environment, watch)
        self.folder = Path(tempfile.mkdtemp(prefix="gpumatrix-worker-"))
        self._logs = {name: (self.folder / name).open("x+b", buffering=0) for name in (OUTPUT_LOG, ERROR_LOG)}
        self._decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in self._logs}
        # -u also unbuffers C's stdout, whose last lines would otherwise die with the process.
        flags = ["-u", *subprocess._args_from_interpreter_flags()]  # type: ignore[attr-defined]
        worker = [sys.executable, *flags, "-c", _START_WORKER]
        with (self.folder / ERROR_LOG).open("ab") as errors:
            self._watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", "-B", watchdog.__file__, str(self.folder), *worker],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=place,
                env={**environment, "GPUMATRIX_WORKER_PATH": os.pathsep.join(sys.path)},
                **_APART,
            )
        threading.Thread(target=self._listen, args=(events, owner), daemon=True).start()

    def send(self, message: object) -> None:
        self._write(encode(message))

    def kill(self) -> None:
        self._write(watchdog.KILL)

    def interrupt(self) -> None:
        self._write(watchdog.INTERRUPT)

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._watchdog.wait(seconds)

    def pass_on_output(self) -> None:
        """Shows what pytest did not capture, as with `-s`."""
        for name, stream in ((OUTPUT_LOG, sys.stdout), (ERROR_LOG, sys.stderr)):
            if text := self._decoders[name].decode(self._logs[name].read()):
                encoding = stream.encoding or "utf-8"
                stream.write(text.encode(encoding, "replace").decode(encoding).replace("\r\n", "\n"))
                stream.flush()

    def close(self) -> None:
        assert self._watchdog.stdin
        with suppress(OSError):
            self._watchdog.stdin.close()  # the watchdog now ends whatever still lives
        self.wait(15)
        for log in self._logs.values():
            log.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.watch:
            self.watch.close()

    def _write(self, line: bytes) -> None:
        assert self._watchdog.stdin
        with suppress(OSError, ValueError):  # it has died, which `events` will tell
            self._watchdog.stdin.write(line)
            self._watchdog.stdin.flush()

    def _listen(self, events: queue.Queue[Any], owner: object) -> None:
        assert self._watchdog.stdout
        status = None
        with self._watchdog.stdout as lines:
            for line in lines:
                if line.startswith(watchdog.STATUS):
                    status = int(line[len(watchdog.STATUS) :])
                    break
                if (message := decode(line)) is not None:
                    events.put((owner, message))
        events.put((owner, Died(status)))
