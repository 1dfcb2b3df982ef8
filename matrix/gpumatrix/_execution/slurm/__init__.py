"""Runs the runner's jobs through Slurm.

On the login node, `dispatch` plans, builds and submits, and `watch` follows the jobs. `on_node` is what a job
runs. `scheduler` alone talks to Slurm.
"""

from . import hardware, scheduler
from .submission import Request, close_ended, dispatch, plan_node, unfinished_mark
from .tickets import open_tickets
from .watch import Watch

__all__ = [
    "Request",
    "Watch",
    "close_ended",
    "dispatch",
    "hardware",
    "open_tickets",
    "plan_node",
    "scheduler",
    "unfinished_mark",
]
