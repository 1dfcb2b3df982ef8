"""What is known about cards, libraries, toolkits and faults. It lies in ../data, with its sources."""

from .cards import GpuModel, all_models, name_table, processor_of, resolve_gpu
from .condition import HARDWARE_ARGUMENTS, OSES, Condition, Situation, Unmet, parse_os, words
from .drivers import (
    DriverFloor,
    cuda_of_driver,
    driver_floor,
    driver_of_cuda,
    last_driver,
    parse_driver,
    ptx_driver_floor,
    reported_driver,
)
from .faults import KnownIssue, Report, known_issues
from .libraries import Floor, Library, distributions_of, libraries, library_of
from .library_floors import floors_above
from .memory import (
    allowance,
    has_memory_pools,
    multiprocessors,
    shared_memory,
    sold_sizes,
    total_memory,
    variant_of,
)
from .toolkits import (
    RELEASES,
    ToolkitRange,
    first_server_cuda,
    major_minor,
    parse_cuda,
    takes_desktop_cubins,
    takes_server_builds,
    toolkit_range,
)
from .versions import in_range, parse_version

__all__ = [
    "HARDWARE_ARGUMENTS",
    "OSES",
    "RELEASES",
    "Condition",
    "DriverFloor",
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
    "driver_floor",
    "driver_of_cuda",
    "first_server_cuda",
    "floors_above",
    "has_memory_pools",
    "in_range",
    "known_issues",
    "last_driver",
    "libraries",
    "library_of",
    "major_minor",
    "multiprocessors",
    "name_table",
    "parse_cuda",
    "parse_driver",
    "parse_os",
    "parse_version",
    "processor_of",
    "ptx_driver_floor",
    "reported_driver",
    "resolve_gpu",
    "shared_memory",
    "sold_sizes",
    "takes_desktop_cubins",
    "takes_server_builds",
    "toolkit_range",
    "total_memory",
    "variant_of",
    "words",
]
