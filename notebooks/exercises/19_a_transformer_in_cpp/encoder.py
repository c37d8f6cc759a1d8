"""The build's stages on a stand-in for the package."""

from pathlib import Path

import torch

from tensortrail.exercises import Mistake, Stage, same

from ..kit import calls, devices, programs

CALLER = Path(__file__).with_name("calls_encoder.cpp")
VOCABULARY, MAX_LENGTH, WIDTH = 1000, 20, 6  # as in stand_in.h


def as_tensors(call):
    """C++ cannot unpickle every Python int."""
    return tuple([torch.tensor(text, dtype=torch.int64) for text in texts] for texts in call)


def outcomes(header, given, batch_size, mode="alone", where="cpu"):
    """The notes of each are the sizes of the package's runs."""
    caller = programs.build(CALLER, header, failure=programs.CALLS_YOUR_CLASS)
    arguments, env = (mode, where, batch_size), devices.variables(where)
    return calls.outcomes(caller, map(as_tensors, given), *arguments, env=env, seconds=30)


def some_texts(*lengths):
    return [torch.randint(1, VOCABULARY, (length,)).tolist() for length in lengths]


def toy_embeddings(texts):
    rows = [torch.zeros(0, WIDTH, dtype=torch.float64)]
    for text in texts:
        numbers = (torch.tensor(text) + 1) * torch.arange(1, len(text) + 1)
        rows.append(torch.outer(numbers.double(), torch.arange(1, WIDTH + 1)).sin().sum(0)[None])
    return torch.cat(rows).float()


def encodes(batch_size, *lengths_of_calls, where="cpu", also=None):
    """`also(lengths, batch_size, runs, log)` returns what else is wrong, if anything is."""

    def use(header):
        given = [(some_texts(*lengths),) for lengths in lengths_of_calls]
        results = outcomes(header, given, batch_size, where=where)
        for lengths, (texts,), outcome in zip(lengths_of_calls, given, results, strict=True):
            what = f"For texts of lengths {lengths} and a batch size of {batch_size}"
            got, log = outcome.result(f"{what}:")
            same(got, toy_embeddings(texts), f"{what}, the result", 1e-4)
            if also and (fault := also(lengths, batch_size, outcome.notes.tolist(), log)):
                raise Mistake(f"{what}, {fault}")

    return use


def in_full_batches(lengths, batch_size, runs, _):
    if (most := max((rows for rows, _ in runs), default=0)) > batch_size:
        return f"one run had {most} texts."
    if len(runs) > (fewest := -(-len(lengths) // batch_size)):
        return f"the package ran {len(runs)} times. It needs only {fewest}."
    return ""


def with_little_padding(lengths, batch_size, runs, log):
    def cost(order):
        return sum(len(part) * part.max().item() for part in torch.tensor(order).split(batch_size))

    enough = max(cost(sorted(lengths)), cost(sorted(lengths, reverse=True)))
    if (spent := sum(rows * length for rows, length in runs)) > enough:
        return f"the package read {spent} ids, in batches of sizes {runs}. {enough} are enough."
    return in_full_batches(lengths, batch_size, runs, log)


def with_a_log(_, __, runs, log):
    wanted = [f"{rows} x {length}\n" for rows, length in runs]
    if sorted(log.splitlines(keepends=True)) != sorted(wanted):
        return f"the log has {log!r}. It should have {''.join(wanted)!r}."
    return ""


def refuses(header):
    good, longest = some_texts(2, 2, 2), some_texts(MAX_LENGTH)[0]
    bad = {
        "an empty text": [],
        "a text of one token": [5],
        f"a text of max_length + 1 tokens ({MAX_LENGTH + 1})": [*longest, 5],
        f"an id equal to the size of the vocabulary ({VOCABULARY})": [5, VOCABULARY, 5],
        "the id -1": [5, 5, -1],
    }
    edge = [longest, [0, VOCABULARY - 1]]
    given = {what: [*good, text] for what, text in bad.items()}
    given["a bad id at the start of the first text"] = [[2**32, 5], *good]
    *results, last = outcomes(header, [(texts,) for texts in [*given.values(), edge]], 2)
    for what, outcome in zip(given, results, strict=True):
        outcome.require_refusal(what)
        if len(outcome.notes):
            raise Mistake(f"It refused {what}, but only after it had run the package.")
    what = f"a text of {MAX_LENGTH} tokens, and one with the ids 0 and {VOCABULARY - 1}"
    got, _ = last.result(f"It should accept {what}.")
    same(got, toy_embeddings(edge), f"For {what}, the result", 1e-4)


def survives_interruption(header):
    [outcome] = outcomes(header, [(some_texts(4, 2, 3), some_texts(3, 4, 2))], 2, "interrupted")
    outcome.result("One call was stopped while a second thread made another.")


def runs_side_by_side(header):
    [outcome] = outcomes(header, [tuple(some_texts(3, 2) for _ in range(6))], 2, "side by side")
    outcome.result("Six threads called it at once.")


STAGES = [
    Stage("one text", use=encodes(4, [3], [2])),
    Stage("padding", use=encodes(4, [3, 2], [2, 5, 3, 7], also=in_full_batches)),
    Stage("batches", use=encodes(3, [2] * 6, [4, 2, 6, 3, 5], [], also=in_full_batches)),
    Stage(
        "little padding",
        use=encodes(2, [9, 2, 8, 3], [5, 18, 2, 11, 3, 17, 6], also=with_little_padding),
    ),
    Stage("refusals", use=refuses),
    Stage("the device", use=encodes(2, [4, 2, 3], where="sim:1")),
    Stage("the log", use=encodes(2, [3], [4, 12, 2], [], also=with_a_log)),
    Stage("two calls at once", use=survives_interruption),
    Stage("side by side", use=runs_side_by_side),
]
