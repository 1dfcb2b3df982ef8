"""What is known about cards, toolkits and faults. The knowledge lies in ../data, with its sources."""

from .cards import GpuModel, all_models, resolve_gpu
from .condition import OSES, Condition, Situation, Unmet, words
from .faults import KnownIssue, Report, known_issues
from .memory import allowance, shared_memory, sold_sizes, total_memory
from .toolkits import RELEASES, ToolkitRange, cuda_of_driver, major_minor, minimum_driver, toolkit_range

__all__ = [
    "OSES",
    "RELEASES",
    "Condition",
    "GpuModel",
    "KnownIssue",
    "Report",
    "Situation",
    "ToolkitRange",
    "Unmet",
    "all_models",
    "allowance",
    "cuda_of_driver",
    "known_issues",
    "major_minor",
    "minimum_driver",
    "resolve_gpu",
    "shared_memory",
    "sold_sizes",
    "toolkit_range",
    "total_memory",
    "words",
]
