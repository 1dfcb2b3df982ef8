"""The rules: which builds run on a card, which driver they need, and which versions go together."""

from .choice import Choice, choose, torch_builds, wanted_libraries
from .companions import matching_companion
from .environment import Environment
from .features import Limit, hardware_limits, packages_for, parse_feature, without_bitsandbytes
from .inspection import inspect_build, is_confirmed
from .install import command_line, indexes_of, install_line, pip_line
from .needs import LIBRARIES, Needs, driver_of, first_driver, needs_of, parse_driver
from .releases import COMPANIONS, Clash, clashes, companion_fits, demands, find_release, fits, parse_version

__all__ = [
    "COMPANIONS",
    "LIBRARIES",
    "Choice",
    "Clash",
    "Environment",
    "Limit",
    "Needs",
    "choose",
    "clashes",
    "command_line",
    "companion_fits",
    "demands",
    "driver_of",
    "find_release",
    "first_driver",
    "fits",
    "hardware_limits",
    "indexes_of",
    "inspect_build",
    "install_line",
    "is_confirmed",
    "matching_companion",
    "needs_of",
    "packages_for",
    "parse_driver",
    "parse_feature",
    "parse_version",
    "pip_line",
    "torch_builds",
    "wanted_libraries",
    "without_bitsandbytes",
]
