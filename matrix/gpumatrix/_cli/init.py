"""`gpumatrix init`."""

from __future__ import annotations

import argparse
from pathlib import Path

from .._base import for_terminal
from .._execution.init import create, plan_steps


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It works in the current folder, and changes no file that exists."
    parser.add_argument(
        "--github-actions",
        action="store_true",
        help="also add a workflow that publishes the table, and an issue form",
    )


def run(arguments: argparse.Namespace) -> int:
    root = Path.cwd()
    for step in plan_steps(root, with_workflow=arguments.github_actions):
        if step.text is not None:
            create(root / step.name, step.text)
        print(for_terminal(f"{'kept ' if step.text is None else 'wrote'} {Path(step.name)}"))
        for line in step.advice.splitlines():
            print(for_terminal(f"      {line}"))
    print("\nNext, `nox` or `gpumatrix run` runs the tests and builds the table.")
    return 0
