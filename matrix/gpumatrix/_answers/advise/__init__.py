"""What to install for a card."""

from .advice import Advice, advise
from .output import as_json, as_text, wrapped
from .recommendation import recommend
from .runs import run_evidence

__all__ = ["Advice", "advise", "as_json", "as_text", "recommend", "run_evidence", "wrapped"]
