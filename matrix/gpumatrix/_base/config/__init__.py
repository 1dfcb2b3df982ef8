"""Reads gpumatrix.toml, or `[tool.gpumatrix]` in pyproject.toml."""

from .model import AuditDefaults, Checkout, Config, NodeType, Site, StackSpec, Tie, Unaccounted, Wanted
from .packages import parse_package, requirement_name, with_marker
from .reader import load_audit_defaults, load_config, load_site
from .requirements import read_requirements, read_wanted
from .stacks import stack_of
from .toml import read_toml

__all__ = [
    "AuditDefaults",
    "Checkout",
    "Config",
    "NodeType",
    "Site",
    "StackSpec",
    "Tie",
    "Unaccounted",
    "Wanted",
    "load_audit_defaults",
    "load_config",
    "load_site",
    "parse_package",
    "read_requirements",
    "read_toml",
    "read_wanted",
    "requirement_name",
    "stack_of",
    "with_marker",
]
