"""Makes notebooks/ importable, as in `from tensortrail.content.exercises.kit import cmake`."""

from .system import folders

__path__ = [str(folders.notebooks())]
