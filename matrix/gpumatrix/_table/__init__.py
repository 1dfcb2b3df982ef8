"""From run records to the support table."""

from pytest_gpumatrix._core.records import BUILT_IN_SUITE, UNNAMED_SUITE

from .answered import answered, is_twin
from .boxes import BoxReport, box_problem
from .build import Table, build_table
from .by_card import CardColumn, CardTable, card_table, most_telling
from .cell import CardResult, Cell, EvidencedStatus, Facts, count_words, derive_cell
from .columns import Column
from .from_records import load_observed, load_table, table_of
from .history import History, histories
from .kernels import package_words
from .loading import record_files
from .observation import Observation
from .observe import ObservedRun, observe
from .outlook import (
    FEATURE_WORDS,
    PROSPECTS,
    PUBLISHED_FILE,
    CheckedStack,
    Experience,
    ModelThatFits,
    Outlook,
    as_lines,
    checked_stack,
    experience_of,
    in_words,
    largest_models,
    outlook_key,
    published_experience,
    settings_of,
    settling_command,
)
from .project_table import newest_results, project_table
from .projects import ProjectRuns, choose_project
from .releases import KernelRow, kernel_rows
from .rollup import ArchGroup, Overview, RollUp, overviews, roll_up
from .scope import narrow
from .timeline import ReleasePoint, ReleaseResult, Timeline, project_timelines, timelines
from .toolkits import ToolkitRow, toolkit_rows
from .vocabulary import EVIDENCE, FAULTS, OS_NAMES, PASSES, STATUSES, Evidence, Status, Target, weakest, worst

__all__ = [
    "BUILT_IN_SUITE",
    "EVIDENCE",
    "FAULTS",
    "FEATURE_WORDS",
    "OS_NAMES",
    "PASSES",
    "PROSPECTS",
    "PUBLISHED_FILE",
    "STATUSES",
    "UNNAMED_SUITE",
    "ArchGroup",
    "BoxReport",
    "CardColumn",
    "CardResult",
    "CardTable",
    "Cell",
    "CheckedStack",
    "Column",
    "Evidence",
    "EvidencedStatus",
    "Experience",
    "Facts",
    "History",
    "KernelRow",
    "ModelThatFits",
    "Observation",
    "ObservedRun",
    "Outlook",
    "Overview",
    "ProjectRuns",
    "ReleasePoint",
    "ReleaseResult",
    "RollUp",
    "Status",
    "Table",
    "Target",
    "Timeline",
    "ToolkitRow",
    "answered",
    "as_lines",
    "box_problem",
    "build_table",
    "card_table",
    "checked_stack",
    "choose_project",
    "count_words",
    "derive_cell",
    "experience_of",
    "histories",
    "in_words",
    "is_twin",
    "kernel_rows",
    "largest_models",
    "load_observed",
    "load_table",
    "most_telling",
    "narrow",
    "newest_results",
    "observe",
    "outlook_key",
    "overviews",
    "package_words",
    "project_table",
    "project_timelines",
    "published_experience",
    "record_files",
    "roll_up",
    "settings_of",
    "settling_command",
    "table_of",
    "timelines",
    "toolkit_rows",
    "weakest",
    "worst",
]
