"""Whether the GPU code of a wheel, a library or an environment runs on a card."""

from .judgement import Judgement, Question, judge, worst
from .targets import scan_targets

__all__ = ["Judgement", "Question", "judge", "scan_targets", "worst"]
