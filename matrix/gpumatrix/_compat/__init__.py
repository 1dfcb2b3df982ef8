"""The rules: which builds run on a card, which driver they need, and which versions go together."""

from .choice import Choice, choose, torch_builds, wanted_libraries
from .companions import matching_companion
from .confirmed import is_confirmed
from .environment import Environment
from .features import (
    FEATURES,
    Limit,
    hardware_limits,
    packages_for,
    parse_feature,
    without_library,
    without_part,
)
from .fit import WORST_FIRST, Fit, Host, Runs, entry_runs_on, release_runs_on, runs_on
from .install import command_line, indexes_of, install_line, pip_line
from .installed_kernels import installed_kernels
from .loading import LoadProblem, Member, idle_members, load_problems
from .model_sizes import MODEL_SIZES_FILE, LargestModel, is_tight, largest_model, room_of
from .needs import ADVISED_LIBRARIES, Needs, driver_of, needs_for, needs_of
from .parts import lacking_parts, missing_features, part_fits
from .releases import COMPANIONS, Clash, clashes, companion_fits, demands, find_release, fits
from .releases import releases as known_releases
from .requirements import cmake_flags, requirement_notes

__all__ = [
    "ADVISED_LIBRARIES",
    "COMPANIONS",
    "FEATURES",
    "MODEL_SIZES_FILE",
    "WORST_FIRST",
    "Choice",
    "Clash",
    "Environment",
    "Fit",
    "Host",
    "LargestModel",
    "Limit",
    "LoadProblem",
    "Member",
    "Needs",
    "Runs",
    "choose",
    "clashes",
    "cmake_flags",
    "command_line",
    "companion_fits",
    "demands",
    "driver_of",
    "entry_runs_on",
    "find_release",
    "fits",
    "hardware_limits",
    "idle_members",
    "indexes_of",
    "install_line",
    "installed_kernels",
    "is_confirmed",
    "is_tight",
    "known_releases",
    "lacking_parts",
    "largest_model",
    "load_problems",
    "matching_companion",
    "missing_features",
    "needs_for",
    "needs_of",
    "packages_for",
    "parse_feature",
    "part_fits",
    "pip_line",
    "release_runs_on",
    "requirement_notes",
    "room_of",
    "runs_on",
    "torch_builds",
    "wanted_libraries",
    "without_library",
    "without_part",
]
