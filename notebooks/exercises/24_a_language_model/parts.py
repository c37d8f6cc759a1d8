"""The short exercises: each part of the model, against the Python one."""

from pathlib import Path

import torch
import torch.nn.functional as F

from tensortrail.content.projects.language_model import reference
from tensortrail.exercises import Mistake, same

from .trials import SIM, everywhere, outcomes


def heads_of(heads: int, n: int, size: int) -> torch.Tensor:
    """Laid out as the model's are: a transposed view."""
    return torch.randn(1, n, heads, size).transpose(1, 2)


def normalises_and_gates(header: Path) -> None:
    norms = [
        (torch.randn(1, 4), torch.ones(4), 1e-5),
        (torch.randn(3, 5), torch.randn(5), 1e-5),
        (torch.randn(4, 4).t() / 100, torch.randn(4), 1e-3),
    ]
    mlps = [(torch.randn(n, 4), *torch.randn(2, 6, 4), torch.randn(4, 6)) for n in (1, 3)]
    cases = everywhere(norms + mlps)
    for (where, x, *rest), outcome in zip(cases, outcomes(header, "mlp", cases), strict=True):
        if isinstance(rest[1], float):
            name, wanted = f"normalise, with eps {rest[1]},", reference.normalise(x, *rest)
        else:
            gate, up, down = rest
            name, wanted = "gated_mlp,", (F.silu(x @ gate.T) * (x @ up.T)) @ down.T
        what = f"In {name} for sizes {[*x.shape]} on {where}"
        same(outcome.result(f"{what}:"), wanted, f"{what}, the result", 1e-4)


def turns_pairs(header: Path) -> None:
    tables = [(0, 2, 2, 100.0), (0, 3, 8, 100.0), (5, 1, 4, 10.0), (8000, 2, 64, 100_000.0)]
    turns = [
        (heads_of(heads, n, size), (each := torch.randn(n, size // 2)).cos(), each.sin())
        for heads, n, size in [(1, 1, 2), (1, 2, 4), (3, 5, 8)]
    ]
    cases = everywhere(tables + turns)
    for (where, *given), outcome in zip(cases, outcomes(header, "rotary", cases), strict=True):
        if isinstance(given[0], int):
            what, wanted = f"In angles{(*given, where)}", reference.angles(*given)
        else:
            what = f"In rotate, for sizes {[*given[0].shape]} on {where}"
            wanted = reference.rotate(*given)
        same(outcome.result(f"{what}:"), wanted, f"{what}, the result", 1e-5)


def keeps_the_past(header: Path) -> None:
    plans = [(4, 1, [1, 1]), (6, 3, [3, 1, 2]), (5, 2, [4, 2, 1, 1]), (2, 2, [3, 2])]
    cases = [(room, *(heads_of(heads, n, 4) for n in counts)) for room, heads, counts in plans]
    cases = everywhere([*cases, (3, heads_of(2, 2, 8).bfloat16())])
    for (where, room, *fresh), outcome in zip(cases, outcomes(header, "cache", cases), strict=True):
        counts = ", then ".join(str(each.shape[2]) for each in fresh)
        what = f"A cache for {room} tokens, on {where}, was given {counts}."
        kept = fresh[0][:, :, :0]
        for number, (new, got) in enumerate(zip(fresh, outcome.result(what), strict=True), 1):
            fits = kept.shape[2] + new.shape[2] <= room
            if fits == (got is None):
                verdict = "fits, but was" if fits else "does not fit, but was not"
                raise Mistake(f"{what} Call {number} {verdict} rejected.")
            if fits:
                kept = torch.cat([kept, new], 2)
                same(got, kept, f"{what} The result of call {number}")


def attends(header: Path) -> None:
    sizes = [(1, 1, 1, 1), (1, 1, 3, 3), (1, 1, 1, 4), (1, 1, 2, 5), (9, 3, 1, 7), (4, 2, 3, 8)]
    cases = everywhere(
        [(heads_of(a, n, 8), heads_of(b, m, 8), heads_of(b, m, 8)) for a, b, n, m in sizes]
    )
    for (where, q, k, v), outcome in zip(cases, outcomes(header, "attention", cases), strict=True):
        what = f"For q of sizes {[*q.shape]} and k of sizes {[*k.shape]}, on {where}"
        same(outcome.result(f"{what}:"), reference.attend(q, k, v), f"{what}, the result", 1e-4)


def chances(scores: torch.Tensor, temperature: float, k: int) -> torch.Tensor:
    best, ids = scores.topk(min(k, len(scores)) if temperature else 1)
    return torch.zeros_like(scores).scatter(0, ids, (best / (temperature or 1)).softmax(0))


def samples(header: Path) -> None:
    scores = torch.tensor([0.5, -1.0, 2.0, 1.0, -0.25])
    settings = [(0.0, 3), (1.0, 1), (1.0, 5), (1.0, 2), (0.5, 4), (3.0, 100), (1e-3, 5)]
    cases = [("cpu", scores, *each, 2000) for each in settings]
    cases += [(SIM, scores, *each, 20) for each in [(0.0, 3), (1.0, 2)]]
    for case, outcome in zip(cases, outcomes(header, "sample", cases), strict=True):
        where, _, temperature, k, draws = case
        what = f"For the scores {scores.tolist()} on {where}, temperature {temperature} and k = {k}"
        ids = outcome.result(f"{what}:")
        shares = (ids[:, None] == torch.arange(len(scores))).sum(0) / draws
        wanted = chances(scores, temperature, k)
        spread = (wanted * (1 - wanted) / draws).sqrt()
        if ((shares - wanted).abs() > 5 * spread + 1e-6).any():
            got, right = (", ".join(f"{x:.0%}" for x in row) for row in (shares, wanted))
            raise Mistake(f"{what}, the ids were picked {got} of the time. It should be {right}.")
