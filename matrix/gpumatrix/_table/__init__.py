"""From run records to the support table."""

from .boxes import BoxReport, box_problem
from .build import Table, build_table
from .cell import CardResult, Cell, EvidencedStatus, Facts, count_words, derive_cell
from .columns import Column
from .from_records import load_observed, load_table, table_of
from .history import History, histories
from .kernels import package_words
from .loading import record_files
from .merge import BUILT_IN_SUITE
from .observe import Observation, ObservedRun
from .releases import KernelRow, kernel_rows
from .rollup import ArchGroup, Overview, RollUp, overviews, roll_up
from .scope import narrow
from .timeline import ReleasePoint, ReleaseResult, Timeline, timelines
from .toolkits import ToolkitRow, toolkit_rows
from .vocabulary import EVIDENCE, FAULTS, OS_NAMES, STATUSES, Evidence, Status, Target, weakest, worst

__all__ = [
    "BUILT_IN_SUITE",
    "EVIDENCE",
    "FAULTS",
    "OS_NAMES",
    "STATUSES",
    "ArchGroup",
    "BoxReport",
    "CardResult",
    "Cell",
    "Column",
    "Evidence",
    "EvidencedStatus",
    "Facts",
    "History",
    "KernelRow",
    "Observation",
    "ObservedRun",
    "Overview",
    "ReleasePoint",
    "ReleaseResult",
    "RollUp",
    "Status",
    "Table",
    "Target",
    "Timeline",
    "ToolkitRow",
    "box_problem",
    "build_table",
    "count_words",
    "derive_cell",
    "histories",
    "kernel_rows",
    "load_observed",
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
