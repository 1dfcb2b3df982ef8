"""Shows a comparison in a terminal, as Markdown and as JSON."""

from .data import as_data
from .markdown import as_markdown
from .terminal import as_text

__all__ = ["as_data", "as_markdown", "as_text"]
