"""What to install for a card."""

from .advice import Advice, advise
from .checked import drawbacks, how_sizes_are_known
from .older_drivers import for_older_drivers
from .output import as_json, as_text, each_in_brief
from .question import stated_needs
from .recommendation import recommend
from .runs import with_runs
from .wrapping import wrapped

__all__ = [
    "Advice",
    "advise",
    "as_json",
    "as_text",
    "drawbacks",
    "each_in_brief",
    "for_older_drivers",
    "how_sizes_are_known",
    "recommend",
    "stated_needs",
    "with_runs",
    "wrapped",
]
