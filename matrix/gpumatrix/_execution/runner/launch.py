"""Starts pytest inside a stack: `python launch.py PATHS PYTEST_ARGUMENTS`. A copy runs there, on Python 3.9+.

It sets the path itself, since an embedded Python ignores PYTHONPATH. And it listens on its standard input,
a pipe from the runner: a byte means Ctrl-C, and the pipe's end means that the runner was killed.
"""

from __future__ import annotations

import _thread
import json
import os
import runpy
import signal
import sys
import threading


def follow_runner(pipe: int) -> None:
    while os.read(pipe, 1):
        if sys.platform == "win32":
            _thread.interrupt_main()
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    os._exit(1)


def main() -> None:
    first, last = json.loads(sys.argv.pop(1))
    here = os.path.dirname(os.path.abspath(__file__))
    others = [entry for entry in sys.path if entry not in (here, *first)]
    sys.path[:] = [*first, *others, *last]

    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    threading.Thread(target=follow_runner, args=[pipe], daemon=True).start()
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
