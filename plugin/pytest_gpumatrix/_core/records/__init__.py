"""Run records: all that passes from running to reporting. docs/reference/records.md has the format."""

from .cleaning import Cleaner
from .context import GroupBy, Rule, RunContext
from .dates import is_in_future, run_order, time_text
from .decoding import decode
from .fingerprint import read_source, source_files, source_hash
from .installed import LIBRARIES, cuda_in_torch_version, find_distribution, installed_packages
from .model import (
    HUB_KERNELS_OFF,
    Check,
    Compile,
    ExpectedFault,
    Kernels,
    NoAnswer,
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
from .placeholders import ANY_FEATURE, file_of, holds, is_placeholder, placeholder_id
from .reader import RecordError, read_record
from .root_listing import has_left_root, list_root
from .scrub import Scrubber
from .suite_version import (
    BUILT_IN_SUITE,
    UNNAMED_SUITE,
    describe_built_in_suite,
    describe_suite,
    is_test_file,
)
from .writer import RecordWriter, new_run, plain

__all__ = [
    "ANY_FEATURE",
    "BUILT_IN_SUITE",
    "HUB_KERNELS_OFF",
    "LIBRARIES",
    "UNNAMED_SUITE",
    "Check",
    "Cleaner",
    "Compile",
    "ExpectedFault",
    "GroupBy",
    "Kernels",
    "NoAnswer",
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
    "describe_built_in_suite",
    "describe_suite",
    "file_of",
    "find_distribution",
    "has_left_root",
    "holds",
    "installed_packages",
    "is_in_future",
    "is_placeholder",
    "is_test_file",
    "list_root",
    "new_run",
    "placeholder_id",
    "plain",
    "read_record",
    "read_source",
    "run_order",
    "source_files",
    "source_hash",
    "time_text",
    "top_folder",
]
