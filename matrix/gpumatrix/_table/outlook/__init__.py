"""What to expect of a card with the versions that were checked. It is derived, and never a cell's status."""

from .checked_stack import CheckedStack, checked_stack, outlook_key
from .experience import Experience, experience_of, settings_of
from .features import FEATURE_WORDS, in_words
from .from_runs import settling_command
from .models import ModelThatFits, largest_models
from .published import PUBLISHED_FILE, as_lines, published_experience
from .question import PROSPECTS, Outlook

__all__ = [
    "FEATURE_WORDS",
    "PROSPECTS",
    "PUBLISHED_FILE",
    "CheckedStack",
    "Experience",
    "ModelThatFits",
    "Outlook",
    "as_lines",
    "checked_stack",
    "experience_of",
    "in_words",
    "largest_models",
    "outlook_key",
    "published_experience",
    "settings_of",
    "settling_command",
]
