"""Exercises: what a file under notebooks/exercises/ declares, and how answers are judged."""

from ..cpp.program import Executable, executable
from .compare import same
from .conduct import refuses, same_settings
from .spec import Exercise, Mistake, Stage
