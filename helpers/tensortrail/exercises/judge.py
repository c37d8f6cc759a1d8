"""Try an answer on an exercise's cases, beside the reference.

Cases are listed smallest first, so the first that fails is the one to show.
"""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ..cpp import faults
from ..draw.picture import Picture, draw
from ..errors import UsageError
from . import compare
from .spec import NOT_ATTEMPTED, Exercise, Listing, Mistake
from .verdict import Verdict

_SEED = 0


class _Blank(Exception):
    pass


def judge(
    listing: Listing, answer: Callable[..., Any], announce: Callable[[str], object] = str
) -> Verdict:
    """`announce` hears of each call before it is made, in case it never returns."""
    exercise = listing.exercise
    # The answer and the reference each get their own inputs, to spoil as they please.
    with _seeded():
        mine = list(exercise.cases())
    with _seeded():
        theirs = list(exercise.cases())
    for inputs, their_inputs in zip(mine, theirs, strict=True):
        call = _describe_case(exercise, answer, inputs)
        announce(call)
        try:
            _try_case(exercise, answer, inputs, their_inputs)
        except _Blank:
            return Verdict(listing.id, NOT_ATTEMPTED)
        except Mistake as mistake:
            reason = f"{mistake}\n{exercise.reminder}".rstrip()
            return Verdict(listing.id, "wrong", reason, call, _pictures(mistake))
    cases = f"all {len(mine)} cases" if len(mine) > 1 else "the test"
    return Verdict(listing.id, "right", f"It passes {cases}.")


def _describe_case(exercise: Exercise, answer: Callable[..., Any], inputs: Any) -> str:
    described = [compare.describe(value) for value in inputs]
    if not exercise.use:
        return f"{getattr(answer, '__name__', 'answer')}({', '.join(described)})"
    # These are not the answer's own arguments, so give each the name that `use` gives it.
    names = list(inspect.signature(exercise.use).parameters)[-len(inputs) :]
    return ", ".join(f"{name} = {text}" for name, text in zip(names, described, strict=False))


def _try_case(
    exercise: Exercise, answer: Callable[..., Any], inputs: Any, their_inputs: Any
) -> None:
    want, refusal = None, None
    if exercise.reference:
        want, refusal = _outcome(exercise, exercise.reference, their_inputs)
    got, error = _outcome(exercise, answer, inputs)
    if isinstance(error, Mistake):
        raise error
    if error is not None and _is_blank(error):
        raise _Blank
    if refusal is not None:
        if not isinstance(refusal, ValueError):
            raise refusal  # the exercise's own bug
        if error is None:
            raise Mistake(
                f"It should raise an error ({refusal}), but returned {compare.describe(got)}."
            )
        if isinstance(error, NameError | AttributeError):
            raise Mistake(_raised(error))
        return
    if error is not None:
        raise Mistake(_raised(error))
    compare.same(got, want, "The result", exercise.tolerance)
    pairs = zip(compare.tensors_in(inputs), compare.tensors_in(their_inputs), strict=True)
    for mine, theirs in pairs:
        _same_input(mine, theirs, "the input", exercise.tolerance)
        # A write that strays outside a view lands in the tensor that it was cut from.
        if getattr(theirs, "_base", None) is not None:
            subject = "the tensor that the input is a view of"
            _same_input(mine._base, theirs._base, subject, exercise.tolerance)
    if exercise.memory:
        compare.same_sharing(got, inputs, want, their_inputs)
    if exercise.strides:
        compare.same_strides(got, want)


def _same_input(mine: Any, theirs: Any, subject: str, tolerance: float | None) -> None:
    try:
        compare.same(mine, theirs, f"After the call, {subject}", tolerance)
    except Mistake as mistake:
        labels = ("as you left it", "as it should be left")
        mistake.pictures = dict(zip(labels, mistake.pictures.values(), strict=False))
        raise


def _outcome(
    exercise: Exercise, function: Callable[..., Any], inputs: Any
) -> tuple[Any, BaseException | None]:
    try:
        with _seeded():
            return exercise.use(function, *inputs) if exercise.use else function(*inputs), None
    except (Exception, SystemExit) as error:
        return None, error


def _is_blank(error: BaseException) -> bool:
    # torch raises NotImplementedError too, but always with a message.
    return str(error) == NOT_ATTEMPTED or (type(error) is NotImplementedError and not str(error))


def _raised(error: BaseException) -> str:
    message = faults.without_frames(str(error)).partition("Invoked with")[0]
    return f"It raised {type(error).__name__}: {message.strip()[:500]}"


@contextlib.contextmanager
def _seeded() -> Iterator[None]:
    """The same random numbers on every check, and the notebook's own sequence left as it was."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    state = torch.get_rng_state()
    torch.default_generator.manual_seed(_SEED)
    try:
        yield
    finally:
        torch.set_rng_state(state)


def _pictures(mistake: Mistake) -> list[Picture]:
    labelled = list(mistake.pictures.items())
    # A result and its input are drawn together, to show what they share. Other pairs go apart.
    sets = [labelled] if "input" in mistake.pictures else [[item] for item in labelled]
    try:
        return [draw([tensor for _, tensor in s], [name for name, _ in s]) for s in sets]
    except UsageError:  # a sparse tensor, say
        return []
