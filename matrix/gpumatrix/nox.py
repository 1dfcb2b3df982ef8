"""nox sessions for a project's stacks. They run the same code as `gpumatrix run`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import nox

from ._base import UserError, for_terminal
from ._base.config import load_config
from ._cli import main

__all__ = ["add_sessions"]


def add_sessions(config: str | os.PathLike[str] | None = None) -> None:
    """Declares `matrix`, which a plain `nox` runs, `stack(NAME)` for each stack, `emulate` and `simulate`.

    A session takes the options of `gpumatrix run` after `--`, and hands all other words to pytest.
    """
    try:
        loaded = load_config(Path(config) if config else None)
    except UserError as error:
        print(f"gpumatrix: {for_terminal(str(error))}", file=sys.stderr)
        raise SystemExit(error.exit_status) from None
    names = [stack.name for stack in loaded.stacks]
    shared = [f"--config={os.fspath(config)}"] if config else []

    # The environments are gpumatrix's own: nox would keep stale pins, and could not share one torch.
    @nox.session(venv_backend="none")
    def matrix(session: nox.Session) -> None:
        """Run the checks on the stacks that suit this machine, and build the table."""
        _run(session, shared)

    @nox.session(venv_backend="none", default=False)
    @nox.parametrize("name", names, ids=names)
    def stack(session: nox.Session, name: str) -> None:
        """Run the checks on one stack."""
        _run(session, [*shared, f"--stack={name}"])

    @nox.session(venv_backend="none", default=False)
    def emulate(session: nox.Session) -> None:
        """Run the checks under every profile, or under those that `-- --emulate PROFILE` names."""
        chosen = any(word.startswith("--emulate") for word in session.posargs)
        _run(session, shared if chosen else [*shared, "--emulate=all"])

    @nox.session(venv_backend="none", default=False)
    def simulate(session: nox.Session) -> None:
        """Run the checks with no GPU, as the config's cards or those that `-- --simulate CARD` names."""
        chosen = any(word.startswith("--simulate") for word in session.posargs)
        cards = () if chosen else loaded.simulate or ["all"]
        _run(session, [*shared, *(f"--simulate={card}" for card in cards)])


def _run(session: nox.Session, words: list[str]) -> None:
    ours, for_pytest = _split(session.posargs)
    status = main(["run", *words, *ours, "--", *for_pytest])
    if status == 2:
        raise SystemExit(status)  # nox has no status of its own for bad input
    if status:
        session.error("a check failed unexpectedly, or the run is incomplete")


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    from ._cli.run import add_arguments

    end = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(prog="nox --", allow_abbrev=False)
    add_arguments(parser)
    unknown = parser.parse_known_args(words[:end])[1]
    ours, rest = [], list(unknown)
    for word in words[:end]:
        if rest and word == rest[0]:
            rest.pop(0)
        else:
            ours.append(word)
    return ours, [*unknown, *words[end + 1 :]]
