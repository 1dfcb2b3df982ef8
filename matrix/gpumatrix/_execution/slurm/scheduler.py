"""Talks to Slurm. submitit starts the jobs; their states come from squeue, which needs no accounting."""

from __future__ import annotations

import io
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from pathlib import Path

import submitit

from pytest_gpumatrix._core import ProgramError, run_program

from ..._base import RunError, UserError
from ..._base.config import NodeType

LOG = "log.txt"
_ANSWER_SECONDS = 120
_ENDED = (
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED",
    "REVOKED", "TIMEOUT", "FORGOTTEN",
)  # fmt: skip
#: The other SBATCH_* variables that would override an option, by sbatch's manual.
_ALSO_SET_BY = {
    "time": ("timelimit",),
    **dict.fromkeys(["requeue", "no-requeue"], ("requeue", "no-requeue")),
    **dict.fromkeys(["mem", "mem-per-cpu", "mem-per-gpu"], ("mem-per-node", "mem-per-cpu", "mem-per-gpu")),
}


class SlurmError(RunError):
    """A Slurm command refused, or gave no answer. Its words may name hosts, so they go into no record."""


@dataclass(frozen=True)
class State:
    name: str = "FORGOTTEN"  # as squeue has it; Slurm forgets a job some minutes after its end
    reason: str = ""  # why it is queued

    @property
    def has_ended(self) -> bool:
        return self.name in _ENDED

    @property
    def is_ending(self) -> bool:
        return self.has_ended or self.name == "COMPLETING"


def require_slurm() -> None:
    for program in ("sbatch", "squeue", "scancel", "srun"):
        if not shutil.which(program):
            raise UserError(
                f"--slurm: there is no {program} on PATH. Run this on the cluster's login node, "
                "after `module load slurm` where that is needed"
            )


def sbatch_flags(node: NodeType) -> list[str]:
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in node.options.items()]


def submit(work: Callable[[], None], node: NodeType, name: str, folder: Path, start_in: Path) -> str:
    """Gives the job's id. `folder` gets its script and its log."""
    options: dict[str, str | bool] = {"output": str(folder / LOG), "chdir": str(start_in), **node.options}
    options |= {} if "requeue" in options else {"no-requeue": True}
    if any("\n" in str(path) or "\r" in str(path) for path in (folder, start_in)):
        raise SlurmError("a job cannot start in a folder whose name holds a line break")
    python = f"exec {shlex.quote(sys.executable)}"  # so that it gets the signals
    executor = submitit.SlurmExecutor(folder, python=python)
    executor.update_parameters(
        job_name=name,
        # sbatch takes a backslash in its script for an escape, also between quotes.
        additional_parameters={
            k: v.replace("\\", "\\\\") if isinstance(v, str) else v for k, v in options.items()
        },
        setup=_setup(node, folder),
        time=None,
        wckey=None,
        stderr_to_stdout=True,
        use_srun=False,
    )
    try:
        with _environment_for_sbatch(["job-name", *options]), redirect_stderr(io.StringIO()):
            return str(executor.submit(work).job_id)
    except RuntimeError as error:  # submitit has also printed it
        raise SlurmError(" ".join(str(error).split()) or "sbatch failed, and did not say why") from None


def states(names: Collection[str]) -> dict[str, State]:
    """By job name. Ours are unique, and Slurm may give an id out again."""
    if sys.platform == "win32":  # where --slurm is refused
        raise NotImplementedError
    found = dict.fromkeys(names, State())
    if names:
        words = ["--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%j|%T|%r"]
        for line in _ask("squeue", *words).splitlines():
            name, *fields = line.strip().split("|", 2)
            if name in found:
                found[name] = State(*fields)
    return found


def cancel(ids: Collection[str]) -> None:
    if ids:
        _ask("scancel", "--quiet", *ids)


@contextmanager
def _environment_for_sbatch(options: Collection[str]) -> Iterator[None]:
    """An SBATCH_* variable outranks the script, so those that would change our options are hidden."""
    ours = [name for option in options for name in (option, *_ALSO_SET_BY.get(option, ()))]
    outranking = {f"SBATCH_{name.upper().replace('-', '_')}" for name in ours}
    names = [name for name in os.environ if name in outranking or _describes_this_node(name)]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _describes_this_node(variable: str) -> bool:
    """Or the job that we were started in, if any."""
    needed = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
    of_a_job = variable.startswith(("SLURM_", "SLURMD_", "SUBMITIT_")) and variable not in needed
    return of_a_job or variable in ("CUDA_VISIBLE_DEVICES", "HOSTNAME")


def _setup(node: NodeType, folder: Path) -> list[str]:
    lines = []
    for command in node.setup:
        complaint = shlex.quote(f"this set-up line failed: {command}")
        lines.append(f"eval {shlex.quote(command)} || {{ printf '%s\\n' {complaint}; exit 1; }}")
    if not node.gpu:
        lines.append("export CUDA_VISIBLE_DEVICES=-1")
    return [
        *lines,
        "unset SLURM_SUBMIT_HOST",  # a traceback may show it, and a record hides only its own host's name
        f"cd {shlex.quote(str(folder))}",  # in the project's folder, its modules could hide ours
    ]


def _ask(program: str, *words: str) -> str:
    # SQUEUE_PARTITION and the like would hide jobs.
    env = {name: value for name, value in os.environ.items() if not name.startswith(f"{program.upper()}_")}
    try:
        done = run_program([program, *words], seconds=_ANSWER_SECONDS, env=env)
    except ProgramError:
        raise SlurmError(f"{program} gives no answer") from None
    if done.returncode:
        raise SlurmError(f"{program} failed: {' '.join(done.stderr.split())}")
    return done.stdout
