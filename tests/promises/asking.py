"""Runs the command and pytest as a user would, in the working folder."""

import io
import json
import os
import runpy
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from textwrap import dedent
from unittest import mock


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(dedent(text), encoding="utf-8")


def gpumatrix(*words):
    """What it prints on stdout, or on stderr if that is all."""
    out, err = io.StringIO(), io.StringIO()
    argv = mock.patch.object(sys, "argv", ["gpumatrix", *map(str, words)])
    with argv, redirect_stdout(out), redirect_stderr(err), suppress(SystemExit):
        runpy.run_module("gpumatrix", run_name="__main__")
    return out.getvalue() or err.getvalue()


def answer(*words):
    printed = gpumatrix(*words, "--json")
    assert printed.startswith("{"), printed
    return json.loads(printed)


def pytest_output(*words):
    command = [sys.executable, "-m", "pytest", "-p", "gpumatrix", "-p", "no:cacheprovider", *words]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr
