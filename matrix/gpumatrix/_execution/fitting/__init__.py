"""Tells whether a model trains or runs within a card's memory, by running it on the simulated card."""

from .answer import Answer, Question, answers_for
from .model_config import ModelConfig, find_config
from .output import as_json, as_text, settings_words
from .runs import Run, Runner
from .settings import DTYPES, METHODS, OPTIMIZERS, Settings
from .stack import checked_environment, own_environment, packages_of

__all__ = [
    "DTYPES",
    "METHODS",
    "OPTIMIZERS",
    "Answer",
    "ModelConfig",
    "Question",
    "Run",
    "Runner",
    "Settings",
    "answers_for",
    "as_json",
    "as_text",
    "checked_environment",
    "find_config",
    "own_environment",
    "packages_of",
    "settings_words",
]
