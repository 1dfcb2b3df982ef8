"""Lists the public names of the gpumatrix that is first on the path. The documented ones are promises.

`python -m tests.promises.surface PART...` prints them as JSON. It uses only the public interface, so that it
can ask a past release (tools/promises.py) and today's code the same questions.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

from tests.promises import answers
from tests.promises.asking import gpumatrix, pytest_output, write

#: Nothing is near this word, so the error that it earns lists every choice.
NONSENSE = "zzzzzzzz"


def choices(complaint):
    return re.search(r"choose from (.*)", complaint)[1].split(", ")


def python():
    for module in map(importlib.import_module, ("pytest_gpumatrix", "gpumatrix.nox")):
        for name in module.__all__:
            yield from _object(f"{module.__name__}.{name}", getattr(module, name))


def _object(name, thing):
    yield name
    if callable(thing) and not inspect.isclass(thing):  # users are handed a Gpu, and never make one
        parameters = inspect.signature(thing).parameters.values()
        positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        required = sum(each.default is each.empty for each in positional)
        by_keyword = [each for each in parameters if each.kind == each.KEYWORD_ONLY]
        needed = [f"{each.name}=" for each in by_keyword if each.default is each.empty]
        for count in range(required, len(positional) + 1):
            yield f"{name}({', '.join([each.name for each in positional[:count]] + needed)})"
        yield from (f"{name}(..., {each.name}=)" for each in by_keyword)
    if inspect.isclass(thing):
        fields = (
            [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        )
        for member in {*fields, *dir(thing)}:
            if not member.startswith("_"):
                yield from _object(f"{name}.{member}", getattr(thing, member, None))


def flags():
    for word in set(re.findall(r"^ +([a-z]+) ", gpumatrix("--help"), re.MULTILINE)):
        with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help:
            gpumatrix(word, "--help")
        if not print_help.called:
            continue  # a word of a description, not a command
        yield word
        for action in print_help.call_args.args[0]._actions:
            for flag in action.option_strings if action.help != argparse.SUPPRESS else ():
                yield f"{word} {flag}" + " VALUE" * (action.nargs != 0)


def pytest_options():
    shown = pytest_output("--help")
    yield from re.findall(r"^  (--gpumatrix-[\w-]+=?|gpumatrix_\w+)", shown, re.MULTILINE)


def markers():
    for name, usage in re.findall(r"mark\.(\w+)(\(.*?\))?: .*\(gpumatrix\)", pytest_output("--markers")):
        yield name
        if usage:
            write("test_marked.py", f"import pytest\n@pytest.mark.{name}({NONSENSE}=1)\ndef test_it(): pass")
            yield from (f"{name}({argument}=)" for argument in choices(pytest_output("test_marked.py")))


def config_keys():
    for table in ("", "stacks.NAME.", "site.", "slurm.", "slurm.nodes.NAME."):
        write("keys.toml", f"builtin_stacks = true\n{table}{NONSENSE} = 1")
        yield from (table + key for key in choices(gpumatrix("run", "--dry-run", "--config", "keys.toml")))


def check_ids():
    suite = Path(importlib.import_module("gpumatrix").__file__).with_name("suite")
    pytest_output(suite, f"--rootdir={suite}", "-k", NONSENSE, "--gpumatrix-record=checks")
    (record,) = Path("checks").glob("*.jsonl")
    for line in map(json.loads, record.read_bytes().splitlines()):
        yield from (f"{check['id']} {check.get('feature')}" for check in line.get("checks", ()))


PARTS = {
    part.__name__: part
    for part in (python, flags, pytest_options, markers, config_keys, check_ids, *answers.PARTS)
}

if __name__ == "__main__":
    start = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            print(json.dumps({name: sorted(set(PARTS[name]())) for name in sys.argv[1:] or PARTS}, indent=1))
        finally:
            os.chdir(start)
