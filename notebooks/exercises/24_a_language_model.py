from tensortrail.exercises import Exercise

from . import generation, parts


def one_test():
    """One run of a test program tries all of a part's cases."""
    return [()]


EXERCISES = [
    Exercise(name="mlp", cpp=True, takes=["file"], cases=one_test, use=parts.normalises_and_gates),
    Exercise(name="rotary", cpp=True, takes=["file"], cases=one_test, use=parts.turns_pairs),
    Exercise(name="cache", cpp=True, takes=["file"], cases=one_test, use=parts.keeps_the_past),
    Exercise(
        name="attention",
        cpp=True,
        bug_hunt=True,
        takes=["file"],
        cases=one_test,
        use=parts.attends,
    ),
    Exercise(name="sample", cpp=True, takes=["file"], cases=one_test, use=parts.samples),
    Exercise(
        name="generate",
        cpp=True,
        takes=["file"],
        stages=generation.STAGES,
        picture=generation.timeline_on_sim,
    ),
]
