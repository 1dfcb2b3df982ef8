"""From run records to the support table."""

from .build import Table
from .cell import CardResult, Cell, EvidencedStatus, Facts, count_words, derive_cell
from .columns import Column
from .from_records import load_table, table_of
from .kernels import package_words
from .loading import record_files
from .merge import BUILT_IN_SUITE
from .observe import Observation
from .releases import KernelRow, kernel_rows
from .rollup import Group, Overview, RollUp, overviews, roll_up
from .scope import narrow
from .timeline import Point, Timeline, Trial, timelines
from .toolkits import ToolkitRow, toolkit_rows
from .vocabulary import EVIDENCE, FAULTS, OS_NAMES, STATUSES, Evidence, Status, Target, weakest, worst

__all__ = [
    "BUILT_IN_SUITE",
    "EVIDENCE",
    "FAULTS",
    "OS_NAMES",
    "STATUSES",
    "CardResult",
    "Cell",
    "Column",
    "Evidence",
    "EvidencedStatus",
    "Facts",
    "Group",
    "KernelRow",
    "Observation",
    "Overview",
    "Point",
    "RollUp",
    "Status",
    "Table",
    "Target",
    "Timeline",
    "ToolkitRow",
    "Trial",
    "count_words",
    "derive_cell",
    "kernel_rows",
    "load_table",
    "narrow",
    "overviews",
    "package_words",
    "record_files",
    "roll_up",
    "table_of",
    "timelines",
    "toolkit_rows",
    "weakest",
    "worst",
]
