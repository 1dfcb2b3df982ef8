"""Run records: all that passes from running to reporting. docs/reference/records.md has the format."""

from .cleaning import Cleaner
from .context import GroupBy, Rule, RunContext
from .dates import is_in_future, run_order, time_text
from .decoding import decode
from .fingerprint import source_files, source_hash
from .installed import LIBRARIES, cuda_in_torch_version, find_distribution, installed_packages
from .model import (
    HUB_KERNELS_OFF,
    PINNED_FOR_MANAGED,
    SET_UP_ERROR,
    Check,
    Compile,
    Kernels,
    Outcome,
    Package,
    Record,
    Result,
    Run,
    Setback,
    SkipCause,
    Stack,
    Suite,
    Timing,
    top_folder,
)
from .reader import RecordError, read_record
from .root_listing import has_left_root, list_root
from .scrub import Scrubber
from .stand_ins import ANY_FEATURE, holds, is_stand_in, stand_in_id
from .suite_files import describe_suite, read_source, top_folders
from .writer import RecordWriter, new_run, plain

__all__ = [
    "ANY_FEATURE",
    "HUB_KERNELS_OFF",
    "LIBRARIES",
    "PINNED_FOR_MANAGED",
    "SET_UP_ERROR",
    "Check",
    "Cleaner",
    "Compile",
    "GroupBy",
    "Kernels",
    "Outcome",
    "Package",
    "Record",
    "RecordError",
    "RecordWriter",
    "Result",
    "Rule",
    "Run",
    "RunContext",
    "Scrubber",
    "Setback",
    "SkipCause",
    "Stack",
    "Suite",
    "Timing",
    "cuda_in_torch_version",
    "decode",
    "describe_suite",
    "find_distribution",
    "has_left_root",
    "holds",
    "installed_packages",
    "is_in_future",
    "is_stand_in",
    "list_root",
    "new_run",
    "plain",
    "read_record",
    "read_source",
    "run_order",
    "source_files",
    "source_hash",
    "stand_in_id",
    "time_text",
    "top_folder",
    "top_folders",
]
