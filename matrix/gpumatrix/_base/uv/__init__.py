"""What every caller of uv shares."""

from .calling import as_url, find_uv, left_out, platform_name, source_flags, source_variables, write_lines
from .output import OUT_OF_REACH, gist, without_logins

__all__ = [
    "OUT_OF_REACH",
    "as_url",
    "find_uv",
    "gist",
    "left_out",
    "platform_name",
    "source_flags",
    "source_variables",
    "without_logins",
    "write_lines",
]
