"""What to install for a card."""

from .advice import Advice, advise
from .output import as_json, as_text
from .question import stated_needs
from .recommendation import recommend
from .runs import with_runs
from .wrapping import wrapped

__all__ = ["Advice", "advise", "as_json", "as_text", "recommend", "stated_needs", "with_runs", "wrapped"]
