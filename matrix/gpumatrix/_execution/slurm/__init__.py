"""Runs the runner's jobs through Slurm.

On the login node, `dispatch` plans, builds and submits, and `watch` follows the jobs. `on_node` is what a job
runs. `scheduler` alone talks to Slurm.
"""

from .cluster_run import collect, describe_jobs, submit
from .submission import Request

__all__ = ["Request", "collect", "describe_jobs", "submit"]
