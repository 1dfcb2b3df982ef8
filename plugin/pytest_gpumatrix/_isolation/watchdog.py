"""Stands between a supervisor and one worker, and sees to it that nothing the worker started outlives it.

A worker that hangs in C cannot notice that its supervisor was killed. This small process can: its stdin
closes. It is run as a script, and imports nothing of gpumatrix.

Arguments: the worker's folder, then its command. Each line of stdin goes on to the worker, except KILL and
INTERRUPT. The last line of stdout is STATUS and the worker's exit status.
"""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

KILL, INTERRUPT, STATUS = b"kill\n", b"interrupt\n", b"status "
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_KILL_ON_JOB_CLOSE, _EXTENDED_LIMIT_INFORMATION, _NO_ERROR_BOXES = 0x2000, 9, 0x0003
_PROCESS_ID_LIST, _TERMINATE_AND_WAIT = 3, 0x100001

if sys.platform == "win32":
    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    for _function in (_kernel.CreateJobObjectW, _kernel.GetCurrentProcess, _kernel.OpenProcess):
        _function.restype = ctypes.c_void_p
    _job = ctypes.c_void_p()

    def _start(command: list[str]) -> subprocess.Popen[bytes]:
        """Joins a job, which Windows ends with all its processes when this one goes."""
        _job.value = _kernel.CreateJobObjectW(None, None)
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION; LimitFlags follows two 64-bit times.
        limits = (ctypes.c_uint32 * (36 if sys.maxsize > 2**32 else 28))()
        limits[4] = _KILL_ON_JOB_CLOSE
        if not (
            _kernel.SetInformationJobObject(_job, _EXTENDED_LIMIT_INFORMATION, limits, ctypes.sizeof(limits))
            and _kernel.AssignProcessToJobObject(_job, ctypes.c_void_p(_kernel.GetCurrentProcess()))
        ):
            raise ctypes.WinError(ctypes.get_last_error())
        _kernel.SetErrorMode(_NO_ERROR_BOXES)  # inherited; a crash would otherwise wait for a click
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=sys.stdout, stderr=sys.stderr, bufsize=0
        )

    def _wait(worker: subprocess.Popen[bytes]) -> int:
        return worker.wait()

    def _signal(worker: subprocess.Popen[bytes], *, gently: bool) -> None:
        worker.kill()

    def _end_descendants(worker: subprocess.Popen[bytes]) -> None:
        """The job would do that too, but not before the next worker wants their memory and files."""
        # JOBOBJECT_BASIC_PROCESS_ID_LIST: two 32-bit counts, then the ids.
        listing, first = (ctypes.c_size_t * 4096)(), 8 // ctypes.sizeof(ctypes.c_size_t)
        _kernel.QueryInformationJobObject(_job, _PROCESS_ID_LIST, listing, ctypes.sizeof(listing), None)
        for child in set(listing[first:]) - {0, os.getpid()}:
            if handle := ctypes.c_void_p(_kernel.OpenProcess(_TERMINATE_AND_WAIT, False, child)):
                _kernel.TerminateProcess(handle, 1)
                _kernel.WaitForSingleObject(handle, 2000)

else:

    def _start(command: list[str]) -> subprocess.Popen[bytes]:
        prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *arguments: 0
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # a daemon that the worker leaves becomes our child

        def prepare() -> None:
            os.setpgid(0, 0)
            prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)

        # No thread runs yet, so preexec_fn is safe.
        return subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, preexec_fn=prepare)  # noqa: PLW1509

    def _wait(worker: subprocess.Popen[bytes]) -> int:
        while True:
            child, status = os.wait()  # also reaps adopted children, which tests may wait to see gone
            if child == worker.pid:
                worker.returncode = os.waitstatus_to_exitcode(status)
                return worker.returncode

    def _signal(worker: subprocess.Popen[bytes], *, gently: bool) -> None:
        if worker.returncode is None:
            with suppress(OSError):
                os.kill(worker.pid, signal.SIGINT if gently else signal.SIGKILL)

    def _end_descendants(worker: subprocess.Popen[bytes]) -> None:
        with suppress(OSError):
            os.killpg(worker.pid, signal.SIGKILL)
        give_up = time.monotonic() + 10  # on one that is stuck in the driver
        while time.monotonic() < give_up:
            try:
                if os.waitpid(-1, os.WNOHANG)[0]:
                    continue
            except ChildProcessError:
                return
            for child in _children():
                with suppress(OSError):
                    os.kill(child, signal.SIGKILL)
            time.sleep(0.005)

    def _children() -> list[int]:
        found = []
        for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
            with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        return found


def _relay(worker: subprocess.Popen[bytes], abandoned: threading.Event) -> None:
    assert worker.stdin
    for line in sys.stdin.buffer:
        if line in (KILL, INTERRUPT):
            _signal(worker, gently=line == INTERRUPT)
            continue
        with suppress(OSError):
            worker.stdin.write(line)
    abandoned.set()
    _signal(worker, gently=False)


def main(folder: str, *command: str) -> None:
    worker = _start(list(command))
    abandoned = threading.Event()

    def give_up(number: int, frame: object) -> None:
        abandoned.set()
        _signal(worker, gently=False)

    signal.signal(signal.SIGTERM, give_up)
    threading.Thread(target=_relay, args=(worker, abandoned), daemon=True).start()
    status = _wait(worker)
    _end_descendants(worker)
    if abandoned.is_set():
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
    else:
        with suppress(OSError):
            os.write(1, b"\n%s%d\n" % (STATUS, status))
    os._exit(0)  # the relay still holds stdin's lock


if __name__ == "__main__":
    main(*sys.argv[1:])
