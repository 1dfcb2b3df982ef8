"""Reads gpumatrix.toml, or `[tool.gpumatrix]` in pyproject.toml."""

from .model import Checkout, Config, NodeType, Site, StackSpec
from .packages import requirement_name
from .reader import load_config, load_site
from .requirements import read_requirements
from .stacks import stack_of
from .toml import read_toml

__all__ = [
    "Checkout",
    "Config",
    "NodeType",
    "Site",
    "StackSpec",
    "load_config",
    "load_site",
    "read_requirements",
    "read_toml",
    "requirement_name",
    "stack_of",
]
