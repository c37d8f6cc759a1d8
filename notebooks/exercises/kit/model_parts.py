"""Which headers the language model is built from: the learner's where they are right."""

from dataclasses import dataclass
from pathlib import Path

from tensortrail.exercises import judge, parts, spec

PROJECT = Path("projects/language_model")
SHARED = [PROJECT / "ours", PROJECT, Path("projects/tensor_files")]


@dataclass(frozen=True)
class Parts:
    yours: list[str]
    ours: list[str]

    def __repr__(self) -> str:
        yours, ours = (", ".join(names) or "none" for names in (self.yours, self.ours))
        return f"Your parts: {yours}. Ours, in place of the rest: {ours}."

    @property
    def flags(self) -> str:
        """The compiler takes a header from the first of these folders that has it."""
        return " ".join(f"-I{folder}" for folder in [*map(folder_of, self.yours), *SHARED])

    @property
    def for_cmake(self) -> str:
        return ";".join(str(folder_of(name).absolute()) for name in self.yours)


def folder_of(name: str) -> Path:
    return Path("out/lm", name)


def is_right(exercise_id: str, name: str) -> bool:
    """Judged afresh, since the file may have changed. Unlike `check`, this logs nothing."""
    header, listing = folder_of(name).absolute() / f"{name}.h", spec.find(exercise_id)
    assert listing
    return header.exists() and not parts.is_blank(header) and bool(judge.judge(listing, [header]))


def choose_parts(*exercise_ids: str) -> Parts:
    """An exercise's name is also its header's."""
    right = {(name := id.partition(".")[2]): is_right(id, name) for id in exercise_ids}
    return Parts([x for x in right if right[x]], [x for x in right if not right[x]])
