from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from tensortrail.content.projects.language_model import reference
from tensortrail.exercises import Exercise, Mistake, Stage, same

from ..kit import calls, programs

CALLERS = Path(__file__).with_suffix("")
UNBUILT = "The checker's own program does not compile with it. Is its first line as given?"
HAS_AVX2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
# The lesson's flags, whose headers are compiled already.
FAST = ["-O3", "-fopenmp", *(["-mavx2", "-mfma"] if HAS_AVX2 else [])]
NO_IDLE_SPINNING = {"OMP_WAIT_POLICY": "PASSIVE", "KMP_BLOCKTIME": 0}
ON_THE_CPU = -1


def outcomes(
    header: Path, caller: str, cases: Sequence[tuple[Any, ...]], flags: Sequence[str] = ()
) -> list[calls.Outcome]:
    program = programs.build(CALLERS / f"calls_{caller}.cpp", header, flags, UNBUILT)
    return calls.outcomes(program, cases, env=NO_IDLE_SPINNING)


def normalises(header: Path) -> None:
    cases = [
        (torch.randn(n, width) * size, torch.randn(width), eps)
        for n, width, size, eps in [(1, 4, 1, 1e-5), (3, 5, 1, 1e-5), (2, 577, 0.01, 1e-3)]
    ]
    for case, outcome in zip(cases, outcomes(header, "normalise_rows", cases), strict=True):
        what = f"For sizes {[*case[0].shape]} and eps {case[2]}"
        same(outcome.result(f"{what}:"), reference.normalise(*case), f"{what}, the result", 1e-5)


def rotates(header: Path) -> None:
    cases = []
    for n, heads, others, half in [(1, 1, 0, 1), (1, 2, 1, 2), (3, 2, 1, 4), (2, 12, 3, 32)]:
        turns = torch.randn(n, half)
        rows = torch.randn(n + 1, (heads + others) * 2 * half)
        cases.append((rows, heads, turns.cos(), turns.sin()))
    for case, outcome in zip(cases, outcomes(header, "rotate_rows", cases), strict=True):
        rows, heads, cos, sin = case
        wanted = rows.clone()
        turned = wanted[:-1].unflatten(1, (-1, 2 * cos.shape[1]))[:, :heads]
        turned.copy_(reference.rotate(turned, cos[:, None], sin[:, None]))
        what = f"For sizes {[*rows[:-1].shape]}, with {heads} heads of {2 * cos.shape[1]} to rotate"
        got = outcome.result(f"{what}:")
        same(got[:-1], wanted[:-1], f"{what}, `rows`", 1e-5)
        if not got.equal(torch.cat([got[:-1], rows[-1:]])):
            raise Mistake(f"{what}, it wrote past the last row.")


def quantises(header: Path) -> None:
    matrices = [
        torch.tensor([[127.0, -1.9, 2.9]]),
        torch.tensor([[127.0, -1.9, 2.9], [0.9, -0.5, 0.2]]),
        torch.tensor([[-8.0, 1.1], [0.3, 0.1]]),
        torch.tensor([[0.0, 0.0], [1.0, 0.3]]),
        torch.randn(64, 5).t() * torch.tensor([[1e-6], [1e-3], [1], [30], [1e4]]),
    ]
    found = outcomes(header, "quantise", [(weight,) for weight in matrices])
    for weight, outcome in zip(matrices, found, strict=True):
        what = f"For a matrix of sizes {[*weight.shape]}"
        integers, scales = outcome.result(f"{what}:")
        same((integers.dtype, integers.shape), (torch.int8, weight.shape), f"{what}, the integers")
        same((scales.dtype, scales.shape), (weight.dtype, weight.shape[:1]), f"{what}, the scales")
        restored = integers * scales[:, None]
        half_a_step = weight.abs().amax(1, keepdim=True) / 127 / 2
        if not ((restored - weight).abs() <= half_a_step * 1.001).all():
            raise Mistake(
                f"{what}, a weight came back wrong by more than half a step, where a step is its "
                "row's largest magnitude over 127.",
                {"weight": weight, "restored": restored},
            )
        if not scales.all():
            raise Mistake(f"{what}, a row of zeros got the scale 0. Converting 0 / 0 is undefined.")


def problem(n: int, outputs: int, inputs: int) -> tuple[torch.Tensor, ...]:
    integers = torch.randint(-128, 128, (outputs, inputs), dtype=torch.int8)
    return torch.randn(n, inputs), integers, (torch.rand(outputs) + 0.5) / 127


def product(x: torch.Tensor, integers: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    return F.linear(x, integers * scales[:, None])


def described(case: Sequence[torch.Tensor]) -> str:
    def one(name: str, t: torch.Tensor) -> str:
        return f"{name} {[*t.shape]}" + ("" if t.is_contiguous() else ", not contiguous")

    return f"For {'; '.join(map(one, ('x', 'integers', 'scales'), case))}"


def multiplies(header: Path, cases: Sequence[tuple[torch.Tensor, ...]]) -> list[int]:
    """Gives the size of the largest tensor that each call made."""
    found = outcomes(header, "int8_product", [(*case, ON_THE_CPU) for case in cases])
    for case, outcome in zip(cases, found, strict=True):
        what = described(case)
        same(outcome.result(f"{what}:")[0], product(*case), f"{what}, the result", 1e-4)
    return [outcome.value[1] for outcome in found]


def gives_the_values(header: Path) -> None:
    sizes = [(1, 1, 1), (1, 2, 3), (3, 2, 5), (1, 70, 67), (9, 33, 576)]
    multiplies(header, [problem(*each) for each in sizes])


def takes_any_layout(header: Path) -> None:
    x, integers, scales = problem(4, 4, 4)
    cases = [(x.t(), integers, scales), (x, integers.t(), scales), (x, integers[:2], scales[::2])]
    cases.append((x[1:], integers[1:], scales[1:]))
    multiplies(header, cases + [problem(*each) for each in [(0, 2, 3), (2, 0, 3), (2, 3, 0)]])


def raises_errors(header: Path) -> None:
    x, integers, scales = good = problem(2, 3, 4)
    bad = {
        "an x with too few columns": (x[:, :3], integers, scales),
        "an x with too many columns": (x, integers[:, :3], scales),
        "an x with three dimensions": (x[:, :, None], integers, scales),
        "integers with three dimensions": (x, integers[:, :, None], scales),
        "too few scales": (x, integers, scales[:2]),
        "too many scales": (x, integers[:2], scales),
        "scales with two dimensions": (x, integers, scales[:, None]),
        "a float64 x": (x.double(), integers, scales),
        "uint8 integers": (x, integers.byte(), scales),
        "bfloat16 scales": (x, integers, scales.bfloat16()),
    }
    cases = {what: (*case, ON_THE_CPU) for what, case in bad.items()}
    for index, name in enumerate(["x", "integers", "scales"]):
        cases[f"{name} on another device"] = (*good, index)
        # data_ptr raises for a meta tensor with elements, as it would not for one on a GPU.
        cases[f"an empty {name} on another device"] = (*problem(0, 0, 4), index)
    found = outcomes(header, "int8_product", [*cases.values()])
    for what, outcome in zip(cases, found, strict=True):
        if outcome.kind not in ("refused", "threw"):
            raise Mistake(f"It should raise an error for {what}. {outcome}")


def makes_no_copy(header: Path) -> None:
    cases = [problem(n, 1024, 256) for n in (1, 16)]
    if max(multiplies(header, cases)) >= 1024 * 256:
        raise Mistake(
            "It makes a tensor as large as the matrix. Widen each weight where it is used."
        )


def shares_the_work(header: Path) -> None:
    cases = [problem(1, 2049, 1536), problem(3, 2049, 579)]
    for case, outcome in zip(cases, outcomes(header, "on_threads", cases, FAST), strict=True):
        results, share = outcome.result(f"{described(case)}, on four threads:")
        if not torch.allclose(results, product(*case), atol=1e-3):
            raise Mistake(
                "With four threads some results are wrong. Each call of the lambda must handle the "
                "rows from begin to end, and write to no variable that the threads share."
            )
        if share > 0.9:
            raise Mistake(
                f"{described(case)}, one thread did all the work. With one token, what is there "
                "for at::parallel_for to share?"
            )


def of_header(name: str, **fields: Any) -> Exercise:
    """One run of a test program tries all the cases."""
    return Exercise(name=name, cpp=True, takes=["file"], cases=lambda: [()], **fields)


EXERCISES = [
    of_header("normalise_rows", use=normalises),
    of_header("rotate_rows", use=rotates),
    of_header("quantise", bug_hunt=True, use=quantises),
    of_header(
        "int8_product",
        stages=[
            Stage("values", use=gives_the_values),
            Stage("any layout", use=takes_any_layout),
            Stage("errors", use=raises_errors),
            Stage("no float copy", use=makes_no_copy),
            Stage("threads", use=shares_the_work),
        ],
    ),
]
