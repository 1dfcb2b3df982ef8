"""A ticket stands for a job from its submission until it is collected, also across a log-out."""

from __future__ import annotations

import os
import pickle
import re
import sys
import uuid
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..._base import replace_file
from ..._base.config import NodeType
from ..runner import Settings, say
from . import scheduler
from .on_node import Order, work

_TICKET = "ticket.pickle"
_SUBMITIT = "submitit INFO"


@dataclass(frozen=True)
class Ticket:
    id: str  # Slurm's
    folder: Path  # the job's own
    key: str  # equal for jobs that do the same
    node: NodeType
    order: Order | None  # None for a probe
    records: Path  # of the command that submitted it

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def title(self) -> str:
        return f"{self.order.spec.name if self.order else 'probe'} on {self.node.name}"

    @property
    def log(self) -> Path:
        return self.folder / scheduler.LOG

    def log_lines(self) -> list[str]:
        """The last ones, without submitit's own."""
        try:
            with self.log.open("rb") as file:
                file.seek(max(0, self.log.stat().st_size - 2**14))
                lines = file.read().decode(errors="replace").splitlines()
        except OSError:
            return []
        return [line.rstrip() for line in lines if line.strip() and not line.startswith(_SUBMITIT)]

    def failed_to_start(self) -> bool:
        """It has a log, and submitit has not begun to write to it."""
        try:
            with self.log.open("rb") as file:
                return not any(_SUBMITIT.encode() in line for line in file)
        except OSError:
            return False

    def close(self) -> None:
        (self.folder / _TICKET).unlink(missing_ok=True)


def submit(key: str, node: NodeType, order: Order | None, settings: Settings) -> Ticket:
    words = ["gpumatrix", order.spec.name[:40] if order else "probe", node.name, uuid.uuid4().hex[:8]]
    folder = settings.workspace.part("jobs") / re.sub(r"[^A-Za-z0-9.]+", "-", "-".join(words))
    folder.mkdir()
    job_id = scheduler.submit(
        partial(work, node, order, folder),
        node if order else node.briefly(),
        folder.name,
        folder,
        settings.config.root,
    )
    ticket = Ticket(job_id, folder, key, node, order, settings.records)
    replace_file(folder / _TICKET, pickle.dumps(ticket))
    return ticket


def open_tickets(settings: Settings) -> list[Ticket]:
    """This user's, for these records, oldest first."""
    if sys.platform == "win32":  # where --slurm is refused
        raise NotImplementedError
    tickets = []
    for file in settings.workspace.part("jobs").glob(f"*/{_TICKET}"):
        try:
            if file.stat().st_uid == os.getuid():
                tickets.append(pickle.loads(file.read_bytes()))
        except FileNotFoundError:  # another command has just collected it
            continue
        except Exception:  # pickle may raise anything for a damaged file, or one of another release
            say(f"{file}: cannot be read, so that job is not followed; its records still count")
    return sorted((t for t in tickets if t.records == settings.records), key=lambda ticket: int(ticket.id))
