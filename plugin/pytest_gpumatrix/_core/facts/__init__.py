"""What is known about cards, libraries, toolkits and faults. It lies in ../data, with its sources."""

from .cards import GpuModel, all_models, resolve_gpu
from .condition import OSES, Condition, Situation, Unmet, words
from .faults import KnownIssue, Report, known_issues
from .libraries import Floor, Library, distributions_of, libraries, library_of
from .memory import allowance, shared_memory, sold_sizes, total_memory
from .toolkits import RELEASES, ToolkitRange, cuda_of_driver, major_minor, minimum_driver, toolkit_range
from .versions import in_range, parse_version

__all__ = [
    "OSES",
    "RELEASES",
    "Condition",
    "Floor",
    "GpuModel",
    "KnownIssue",
    "Library",
    "Report",
    "Situation",
    "ToolkitRange",
    "Unmet",
    "all_models",
    "allowance",
    "cuda_of_driver",
    "distributions_of",
    "in_range",
    "known_issues",
    "libraries",
    "library_of",
    "major_minor",
    "minimum_driver",
    "parse_version",
    "resolve_gpu",
    "shared_memory",
    "sold_sizes",
    "toolkit_range",
    "total_memory",
    "words",
]
