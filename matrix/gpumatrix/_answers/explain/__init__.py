"""The cause and fix of an error log."""

from .answer import explain_blocks, explain_text
from .finding import Finding
from .log_file import read_log
from .setting import Setting, stated_setting

__all__ = ["Finding", "Setting", "explain_blocks", "explain_text", "read_log", "stated_setting"]
