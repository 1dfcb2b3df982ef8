"""Starts pytest inside a stack: `python launch.py PATHS PYTEST_ARGUMENTS`. A copy runs there, on Python 3.9+.

It sets the path itself, since an embedded Python ignores PYTHONPATH.
"""

from __future__ import annotations

import json
import os
import runpy
import signal
import sys


def main() -> None:
    first, last = json.loads(sys.argv.pop(1))
    here = os.path.dirname(os.path.abspath(__file__))
    others = [entry for entry in sys.path if entry not in (here, *first)]
    sys.path[:] = [*first, *others, *last]

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.default_int_handler)  # how the runner passes Ctrl-C on
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
