"""Whether the GPU code of a wheel, a library or an environment runs on a card."""

from .judgement import Judgement, Question, judge, may_not_run, worst
from .output import as_json, as_lines, single_line
from .targets import scan_interpreter, scan_targets

__all__ = [
    "Judgement",
    "Question",
    "as_json",
    "as_lines",
    "judge",
    "may_not_run",
    "scan_interpreter",
    "scan_targets",
    "single_line",
    "worst",
]
