"""What every caller of uv shares."""

from .calling import (
    as_url,
    ask_uv,
    find_uv,
    left_out,
    platform_name,
    source_flags,
    source_variables,
    write_lines,
)
from .output import gist, without_logins

__all__ = [
    "as_url",
    "ask_uv",
    "find_uv",
    "gist",
    "left_out",
    "platform_name",
    "source_flags",
    "source_variables",
    "without_logins",
    "write_lines",
]
