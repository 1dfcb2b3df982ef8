"""What a project's config says of its tests. The runner and a plain recorded pytest both read it here."""

from .finding import ProjectConfig, find_project_config
from .rows import read_group_by, read_rules

__all__ = ["ProjectConfig", "find_project_config", "read_group_by", "read_rules"]
