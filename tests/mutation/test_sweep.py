"""A solution with one small change must be rejected, or be listed as equivalent."""

import collections
import functools

import mutants
import pytest
from lesson_kernel import RIGHT, LessonKernel

from tensortrail.course import lessons
from tensortrail.course.cells import by_exercise

pytestmark = pytest.mark.slow

EXERCISES = [
    pytest.param(lesson, id, id=id, marks=pytest.mark.xdist_group(f"{lesson.name}-mutants"))
    for lesson in lessons.here()
    for id in by_exercise(lesson.read())
]


@pytest.fixture(scope="module")
def kernel_of():
    started = []

    @functools.cache
    def of_lesson(lesson):
        if started:
            started[-1].stop()
        started.append(LessonKernel(lesson.read()))
        return started[-1]

    yield of_lesson
    for kernel in started:
        kernel.stop()


def outcomes(kernel, id, chosen):
    """If the solution fails afterwards, a mutant spoiled the kernel: prove it before each one."""
    solution = [cell.source for cell in kernel.exercises[id][0]]
    kernel.prepare(id)
    found = {mutant.name: kernel.outcome(id, mutant.cells) for mutant in chosen}
    if kernel.outcome(id, solution) != RIGHT:
        for mutant in chosen:
            kernel.prepare(id)
            found[mutant.name] = kernel.outcome(id, mutant.cells)
    return found


@pytest.mark.parametrize(("lesson", "id"), EXERCISES)
def test_mutants_are_rejected(lesson, id, kernel_of, pytestconfig):
    every, most = mutants.of_lesson(lesson)[id]
    listed, record = mutants.equivalents(lesson), f"survivors/{id}"
    chosen = {
        "sample": mutants.sample(every, most),
        "all": every,
        "survivors": [x for x in every if x.name in pytestconfig.cache.get(record, [])],
    }[pytestconfig.option.mutants]
    unlisted = [mutant for mutant in chosen if (id, mutant.name) not in listed]
    found = outcomes(kernel_of(lesson), id, unlisted) if unlisted else {}
    survivors = [name for name, outcome in found.items() if outcome == RIGHT]
    pytestconfig.cache.set(record, survivors)
    counts = dict(collections.Counter(found.values()), listed=len(chosen) - len(unlisted))
    print(f"\n{id}: {len(chosen)} of {len(every)} mutants: {counts}")
    if survivors:
        advice = f"Add a case, or list each with its reason in {mutants.file_of(lesson).name}:"
        pytest.fail("\n".join(["These pass.", advice, f"[{id}]", *survivors]), pytrace=False)
