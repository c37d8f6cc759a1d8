import torch

from tensortrail.exercises import Exercise, Wrong


def matrices():
    yield (torch.arange(6).view(2, 3),)
    yield (torch.arange(9.0).view(3, 3),)
    yield (torch.arange(12).view(3, 4).t(),)
    yield (torch.arange(20).view(4, 5)[1:, 1:3],)
    yield (torch.arange(3).view(3, 1),)
    yield (torch.tensor([[0.5, 1.5, 2.5]], dtype=torch.float64),)
    yield (torch.ones(0, 3),)


def float_tensors():
    yield (torch.tensor([1.0, 2.0, 6.0]),)
    yield (torch.tensor([[1.0, 2.0], [4.0, 9.0]]),)
    yield (torch.arange(6.0, dtype=torch.float64).view(2, 3).t(),)
    yield (torch.tensor(5.0),)
    yield (torch.tensor([0.1, 0.2, 0.7], dtype=torch.float64),)
    yield (torch.tensor([2.5], dtype=torch.float16),)
    yield (torch.ones(0),)


def factors_and_tensors():
    yield 3.0, torch.tensor([1.0, 2.0])
    yield 0.5, torch.arange(6.0).view(2, 3).t()
    yield 0.1, torch.tensor([0.7], dtype=torch.float64)
    yield -1.5, torch.tensor(3)
    yield 2.0, torch.ones(0)


def use_two_scalers(make_scaler, factor, t):
    """A second scaler takes over the stack slot where a dangling `factor` would point."""
    first, second = make_scaler(factor), make_scaler(-100.0)
    return {"The first scaler's result": first(t), "A second scaler's result": second(t)}


EXERCISES = [
    Exercise(
        name="last_column",
        cases=matrices,
        reference=lambda matrix: matrix.select(1, -1),
        memory=True,
        hints=[
            "A matrix takes two indices, `matrix[row, column]`, and `:` means all of them.",
            "`-1` is the last position. An integer index removes its dimension; a slice keeps it.",
        ],
        reasoning="""
            Indexing with integers and slices copies nothing. It returns a tensor with new sizes,
            strides and offset over the same storage: here it starts at the end of the first row,
            and steps a whole row at a time.
        """,
        wrong=[
            Wrong("return matrix[-1]", "has sizes [3]; it should have [2]"),
            Wrong("return matrix[:, -1].clone()", "it should be a view"),
            Wrong("return matrix[:, -1:]", "has sizes [2, 1]"),
            Wrong("return matrix[:, -1:].squeeze()", "has sizes []; it should have [1]"),
        ],
    ),
    Exercise(
        name="centre",
        cpp=True,
        cases=float_tensors,
        reference=lambda t: t - t.mean(),
        hints=[
            "Most of a tensor's methods are the same in C++ as in Python. `mean()` is one.",
            "`-` makes a new tensor, while `-=` changes the caller's. Remember `return` and `;`.",
        ],
        reasoning="""
            `t.mean()` is a tensor with no dimensions, which broadcasts against `t`, and `-` puts
            the result in new memory. `t -= t.mean()` would give the same numbers, but `t` is a
            handle to the caller's tensor, so the caller's would change too.
        """,
        wrong=[
            Wrong("t -= t.mean();\nreturn t;", "After the call, the input"),
            Wrong("return t - t.mean(0);", "has the value"),
            Wrong("return t - t.mean().item<float>();", "The result has the value"),
        ],
    ),
    Exercise(
        name="clip",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [([3, -1, 4],), ([-5, -6],), ([0, 1, 2**40, -(2**40)],), ([-1],), ([],)],
        reference=lambda numbers: [max(n, 0) for n in numbers],
        hints=[
            "What is `n` on each turn of the loop: an element of `numbers`, or a copy of one?",
            "`auto n` copies. Look at how `same` was declared, a few cells up.",
        ],
        reasoning="""
            `auto n` declares a new variable and copies each element into it, so the loop zeroed
            the copies. `auto& n` is another name for the element itself. The parameter needs no
            `&`: the function changes its own copy of the list, and returns that.
        """,
        wrong=[
            Wrong(
                "for (auto n : numbers) { if (n < 0) n = 0; }\nreturn numbers;",
                "Item 1 of the result is -1; it should be 0",
            ),
            Wrong("for (auto& n : numbers) { if (n < 0) n = -n; }\nreturn numbers;", "is 1;"),
        ],
    ),
    Exercise(
        name="make_scaler",
        reminder="The lambda needs an exact copy of factor, which dies when make_scaler returns.",
        cpp=True,
        cases=factors_and_tensors,
        use=use_two_scalers,
        reference=lambda factor: lambda t: t * factor,
        hints=[
            "The answer has the form `return [...](torch::Tensor t) { return ...; };`.",
            "`factor` dies when `make_scaler` returns. Which kind of capture survives that?",
        ],
        reasoning="""
            `[factor]` stores a copy inside the lambda, which lives as long as the lambda does.
            `[&factor]` and `[&]` also compile, but refer to a parameter that is gone once
            `make_scaler` returns. Capture by reference only what lives longer than the lambda.
        """,
        wrong=[
            Wrong(
                "return [&factor](torch::Tensor t) { return t * factor; };",
                "The first scaler's result has the value",
            ),
            Wrong(
                "return [factor](torch::Tensor t) { return t.mul_(factor); };",
                "The first scaler's result has the value -300",
            ),
            Wrong(
                "return [f = float(factor)](torch::Tensor t) { return t * f; };", "an exact copy"
            ),
        ],
    ),
]
