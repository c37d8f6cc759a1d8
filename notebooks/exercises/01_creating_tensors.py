import torch

from tensortrail.exercises import Exercise, Mistake, Stage, Wrong, refuses, same

BARS = {
    "white": [255, 255, 255],
    "yellow": [255, 255, 0],
    "cyan": [0, 255, 255],
    "green": [0, 255, 0],
    "magenta": [255, 0, 255],
    "red": [255, 0, 0],
    "blue": [0, 0, 255],
}
COLOURS = BARS | {"black": [0, 0, 0]}


def tensors_to_widen():
    yield (torch.ones(2, 3),)
    yield (torch.ones(4),)
    yield (torch.ones(2, 2, dtype=torch.uint8),)
    yield (torch.ones(2, 3, 4, dtype=torch.float64).transpose(0, 2),)
    yield (torch.ones(2, device="meta"),)
    yield (torch.ones(3, 0),)
    yield (torch.tensor([float("inf")]),)
    yield (torch.ones(0, 1, dtype=torch.bool),)


def flip(matrix):
    return list(matrix.t_().shape)[::-1]


def noisy_curve(n, seed):
    x = torch.linspace(-1, 1, n)
    noise = torch.randn(n, generator=torch.Generator().manual_seed(seed))
    return torch.stack([x, x**2 + noise / n], dim=1)


def use_curve(curve, n, seed):
    got, want = curve(n, seed), noisy_curve(n, seed)
    try:
        same(got, want, tolerance=1e-5)
    except Mistake as mistake:
        if not isinstance(got, torch.Tensor) or got.shape != want.shape:
            raise
        if torch.allclose(got[:, 1].float(), want[:, 0] ** 2):
            cause = "There is no noise at all. What is 1 / n, when both are integers?"
        elif not torch.allclose(got, curve(n, seed), equal_nan=True):
            cause = "Two calls with one seed give different numbers. Is the seed set?"
        else:
            raise
        raise Mistake(f"{mistake} {cause}", mistake.pictures) from None


def target_card(height, width, square):
    card = torch.zeros(3, height, width, dtype=torch.uint8)
    for i, colour in enumerate(BARS.values()):
        card[:, : height // 2, i * width // 7 :] = torch.tensor(colour).view(3, 1, 1)
    card[:, height // 2 :] = torch.linspace(0, 255, width).round()
    top = 3 * height // 4
    squares = torch.arange(height - top)[:, None] // square + torch.arange(width) // square
    card[:, top:] = 255 * (1 - squares % 2)
    return card


def use_card(test_card, height, width, square):
    card = test_card(height, width, square)
    if not isinstance(card, torch.Tensor):
        raise Mistake("The function should return a tensor.")
    if (sizes := list(card.shape)) != [3, height, width]:
        raise Mistake(f"The card has sizes {sizes}; it should have {[3, height, width]}.")
    if card.dtype != torch.uint8:
        raise Mistake(f"The card has dtype {card.dtype}; it should have torch.uint8.")
    return card


def describe_pixel(pixel):
    levels = pixel.tolist()
    name = next((name for name, colour in COLOURS.items() if colour == levels), None)
    return name or (f"grey {levels[0]}" if len(set(levels)) == 1 else f"the colour {levels}")


def use_bands(*names):
    """A `use` that judges only those bands, so that the others may still be missing."""

    def use(test_card, height, width, square):
        card, target = (
            use_card(test_card, height, width, square),
            target_card(height, width, square),
        )
        bands = {
            "colour bars": (0, height // 2),
            "gradient": (height // 2, 3 * height // 4),
            "checkerboard": (3 * height // 4, height),
        }
        for name in names:
            top, bottom = bands[name]
            got, want = card[:, top:bottom].int(), target[:, top:bottom].int()
            allowed = torch.zeros(width)
            allowed[1:-1] = name == "gradient"
            wrong = ((got - want).abs() > allowed).any(0)
            if name == "gradient":
                wrong |= (got != got[0]).any(0)
            if wrong.any():
                row, column = wrong.nonzero()[0].tolist()
                raise Mistake(
                    f"In the {name} (rows {top} to {bottom - 1}), the pixel at row {top + row}, "
                    f"column {column} is {describe_pixel(got[:, row, column])}; "
                    f"it should be {describe_pixel(want[:, row, column])}."
                )

    return use


def use_bad_arguments(test_card, height, width, square):
    problem = "height is below 4, width below 7, or square below 1"
    refuses(lambda: test_card(height, width, square), problem, cpp=True)


def even_sizes():
    """Every band and bar has a whole size. Some checkerboards start an odd way down."""
    return [(8, 14, 1), (16, 28, 2), (24, 42, 6), (48, 280, 4)]


def uneven_sizes():
    small = [(4, 7, 1), (8, 10, 2), (7, 14, 1), (10, 20, 3), (5, 9, 50)]
    # At a width of 8, the last level comes out just under 255 if it is a multiple of the step.
    return [*small, (6, 8, 2), (37, 53, 4), (99, 601, 7)]


def draw_cards(test_card):
    from matplotlib import pyplot

    arguments = (90, 160, 8)
    cards = {"Yours": test_card(*arguments), "The target": target_card(*arguments)}
    _, axes = pyplot.subplots(1, 2, figsize=(8, 2.5), layout="tight")
    for axis, (title, card) in zip(axes, cards.items(), strict=True):
        axis.imshow(card.clamp(0, 255).byte().permute(1, 2, 0), interpolation="nearest")
        axis.set(title=title, xticks=[], yticks=[])
    return f"Your test_card{arguments}, beside the target: bars, a gradient and a checkerboard."


EXERCISES = [
    Exercise(
        name="one_wider",
        cpp=True,
        cases=tensors_to_widen,
        reference=lambda t: t.new_zeros(*t.shape[:-1], t.shape[-1] + 1),
        hints=[
            "`zeros_like` cannot change the sizes, so you need `torch::zeros(sizes, options)`.",
            "`t.sizes()` is read-only. `t.sizes().vec()` is a vector that you can change.",
        ],
        reasoning="""
            Copying the sizes into a vector works for any number of dimensions, which
            `{t.size(0), t.size(1) + 1}` does not. Passing `t.options()` carries the dtype over,
            and the device too, so the same code works on a GPU.
        """,
        wrong=[
            Wrong(
                "auto sizes = t.sizes().vec();\nsizes.back() += 1;\nreturn torch::zeros(sizes);",
                "has dtype torch.float32; it should have torch.uint8",
            ),
            Wrong(
                "return torch::zeros({t.size(0), t.size(-1) + 1}, t.options());",
                "has sizes [4, 5]; it should have [5]",
            ),
        ],
    ),
    Exercise(
        name="scores",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [(2, 3, 10), (1, 1, 0), (4, 2, -5), (0, 3, 1), (2, 0, 1), (1, 2, 2**40)],
        reference=lambda players, rounds, start: torch.full((players, rounds), float(start)),
        hints=[
            "What are the sizes of `table`? To `torch::tensor`, braces are data.",
            "Once the sizes are right, look at the dtype. What does an integer give?",
        ],
        reasoning="""
            `torch::tensor({players, rounds})` is a tensor of two numbers, so `full_like` made
            another. And all the numbers are integers, so the result was int64. With the sizes
            fixed, `torch::full` still needs to be told the dtype.
        """,
        wrong=[
            Wrong(
                "return torch::full_like(torch::tensor({players, rounds}), start);",
                "has sizes [2]; it should have [2, 3]",
            ),
            Wrong("return torch::full({players, rounds}, start);", "has dtype torch.int64"),
        ],
    ),
    Exercise(
        name="noisy_curve",
        cpp=True,
        cases=lambda: [(3, 1), (4, 42), (1, 7), (50, 2), (2, 0)],
        use=use_curve,
        hints=[
            "Go line by line. A Python list such as `[x, y]` becomes `{x, y}`, and `dim=1` is `1`.",
            "There is no `**`, so use `x.pow(2)`. And `1 / n` divides two integers.",
        ],
        reasoning="""
            The compiler finds `**`, `[x, y]` and `dim=1` for you. It does not find `1 / n`, which
            is valid C++, and is 0 for every `n` above 1. `1.0 / n` fixes that, and so does
            `torch::randn({n}) / n`, because dividing a tensor keeps the fraction. A test with a
            seed finds this kind of mistake, which a look at random output would not.
        """,
        wrong=[
            Wrong({"1.0 / n": "1 / n"}, "There is no noise at all"),
            Wrong({"torch::manual_seed(seed);": ""}, "Is the seed set?"),
            Wrong({"{x, y}, 1)": "{x, y})"}, "has sizes [2, 3]; it should have [3, 2]"),
        ],
    ),
    Exercise(
        name="flip",
        cpp=True,
        bug_hunt=True,
        cases=lambda: [
            (torch.arange(6).view(2, 3),),
            (torch.arange(4.0).view(2, 2),),
            (torch.arange(12).view(3, 4).t(),),
            (torch.zeros(0, 5),),
            (torch.tensor([[0.5, 1.5]]),),
        ],
        reference=flip,
        hints=[
            "What type does `auto` stand for, and where do the numbers that it shows live?",
            "The `.vec()` is right, but it comes too late.",
        ],
        reasoning="""
            `original` pointed at the tensor's own sizes, which `t_()` swapped. `const` only
            stops *you* from changing them through that name. Calling `.vec()` before the
            transpose takes a copy while they are still the old ones.
        """,
        wrong=[
            Wrong(
                "const auto original = matrix.sizes();\nmatrix.t_();\nreturn original.vec();",
                "Item 0 of the result is 3; it should be 2",
            ),
            Wrong(
                "auto original = matrix.sizes().vec();\nmatrix = matrix.t();\nreturn original;",
                "After the call, the input has sizes [2, 3]",
            ),
        ],
    ),
    Exercise(
        name="chessboard",
        cpp=True,
        cases=lambda: [(2,), (3,), (4,), (1,), (7,), (0,)],
        reference=lambda n: (torch.arange(n)[:, None] + torch.arange(n)) % 2,
        hints=[
            "Start from zeros. In Python, `board[0::2, 1::2] = 1` would do the even rows.",
            "`1::2` is `Slice(1, None, 2)`. The odd rows need a second `index_put_`.",
        ],
        reasoning="""
            Each pair of slices picks a quarter of the board, and `index_put_` writes through to
            the original. Broadcasting works too: with `i = torch::arange(n)`, the board is
            `(i.index({Slice(), None}) + i) % 2`.
        """,
        wrong=[
            Wrong("return torch::arange(n * n).reshape({n, n}) % 2;", "the value 0 at [1, 0]"),
            Wrong(
                """
                auto board = torch::zeros({n, n}, torch::kInt64);
                board.index_put_({Slice(0, 2), Slice(1, 2)}, 1);
                board.index_put_({Slice(1, 2), Slice(0, 2)}, 1);
                return board;
                """,
                "the value 1 at [1, 1]",
            ),
        ],
    ),
    Exercise(
        name="test_card",
        cpp=True,
        stages=[
            Stage("sizes and dtype", even_sizes, use=use_bands()),
            Stage("colour bars", even_sizes, use=use_bands("colour bars")),
            Stage(
                "gradient",
                even_sizes,
                use=use_bands("gradient"),
                reminder="It goes from 0 in the first column to 255 in the last, in all channels.",
            ),
            Stage(
                "checkerboard",
                even_sizes,
                use=use_bands("checkerboard"),
                reminder="Count the squares from the top left of this band, where one is white. "
                "To count whole squares in a tensor, use floor_divide, not /.",
            ),
            Stage(
                "any size",
                uneven_sizes,
                use=use_bands("colour bars", "gradient", "checkerboard"),
                reminder="These sizes do not divide evenly. For each edge, multiply before you "
                "divide, and paint the cut squares too.",
            ),
            Stage(
                "bad arguments",
                lambda: [(3, 14, 1), (8, 6, 1), (8, 14, 0), (8, 14, -2), (0, 14, 1), (8, -1, 1)],
                use=use_bad_arguments,
                reminder="Test each argument with TORCH_CHECK, at the top of the function.",
            ),
        ],
        picture=draw_cards,
        seconds=30,
        hints=[
            "Copy the outline of the chessboard exercise: `using namespace`, the function, and "
            "the `PYBIND11_MODULE` line with the new name. In the function, make `card` with "
            "`torch::zeros` and `torch::kUInt8`, and return it. That passes stage 1.",
            "Each band is like one of the squares in *Painting with `index_put_`*. For the bars, "
            "put the colours in a 7 × 3 `torch::tensor`, and loop over `i`. Paint "
            "`colours[i].reshape({3, 1, 1})` into all channels, the top rows, and that bar's "
            "columns.",
            "The gradient has a first value, a last value and a count. Which factory takes those? "
            "A tensor of `width` values is broadcast over the band's channels and rows.",
            "For the checkerboard, number the rows of the band from 0 with `arange`, and its "
            "columns too. `torch::floor_divide(numbers, square)` says which square each one is in.",
            "Reshape the rows' square numbers to a column, `{-1, 1}`, and add the columns' square "
            "numbers. A pixel is white where that sum `% 2 == 0`, so paint that result times 255. "
            "Write each edge exactly as the table does, and start with three `TORCH_CHECK` lines.",
        ],
        reasoning="""
            The function makes the card once, and paints each band through slices. Broadcasting
            does the repeating, so a bar needs only 3 values, and the gradient only one row.

            Every edge multiplies before it divides. With `width / 7` as the width of a bar, the
            dropped fractions would add up to a black stripe on the right. The checkerboard needs
            `floor_divide`, because `/` on a tensor keeps the fraction. Its rows are counted from
            the top of its own band, so it starts with a whole square at every height.

            You could also make the three bands separately, and join them with `torch::cat`. Two
            loops that paint one square at a time are right too, because a slice may run past the
            edge. So is a loop over every pixel, but each `index_put_` is a call through the
            dispatcher, and a full-size card would need millions of them.
        """,
        wrong=[
            Wrong({"width}, torch::kUInt8)": "width})"}, "has dtype torch.float32"),
            Wrong(
                {"{255, 255, 0}, {0, 255, 255}": "{0, 255, 255}, {255, 255, 0}"},
                "row 0, column 2 is cyan; it should be yellow",
            ),
            Wrong(
                {"torch::linspace(0, 255, width).round()": "torch::arange(width) * (255 / width)"},
                "In the gradient",
            ),
            Wrong(
                {"arange(height - gradient_end)": "arange(gradient_end, height)"},
                "row 18, column 0 is black; it should be white",
            ),
            Wrong(
                {"i * width / 7, (i + 1) * width / 7": "width / 7 * i, width / 7 * (i + 1)"},
                "row 0, column 3 is green; it should be cyan",
            ),
            Wrong({"square >= 1,": "square != 0,"}, "It should raise an error"),
            Wrong({"square >= 1,": "square >= 0,"}, "an accident, not a refusal"),
            Wrong(
                {"linspace(0, 255, width).round()": "arange(width) * (255.0 / (width - 1))"},
                "is grey 254; it should be white",
            ),
        ],
        also_right=[
            """
            using namespace torch::indexing;

            torch::Tensor bars(int64_t rows, int64_t width) {
              auto colours = torch::tensor(
                  {{1, 1, 0, 0, 1, 1, 0}, {1, 1, 1, 1, 0, 0, 0}, {1, 0, 1, 0, 1, 0, 1}});
              auto bar_of_column = torch::zeros({width}, torch::kInt64);
              for (int64_t i = 1; i < 7; ++i) bar_of_column.index_put_({Slice(i * width / 7)}, i);
              auto row = colours.index({Slice(), None, bar_of_column});
              return row * torch::full({rows, 1}, 255, torch::kUInt8);
            }

            torch::Tensor gradient(int64_t rows, int64_t width) {
              return torch::ones({3, rows, 1}) * torch::arange(width) * 255 / (width - 1);
            }

            torch::Tensor checkerboard(int64_t rows, int64_t width, int64_t square) {
              auto band = torch::zeros({3, rows, width});
              for (int64_t y = 0; y < rows; y += square) {
                for (int64_t x = y / square % 2 * square; x < width; x += 2 * square) {
                  band.index_put_({Slice(), Slice(y, y + square), Slice(x, x + square)}, 255);
                }
              }
              return band;
            }

            torch::Tensor test_card(int64_t height, int64_t width, int64_t square) {
              TORCH_CHECK(height >= 4 && width >= 7 && square >= 1, "the card is too small");
              int64_t half = height / 2, lower = 3 * height / 4;
              auto card = torch::cat({bars(half, width), gradient(lower - half, width),
                                      checkerboard(height - lower, width, square)}, 1);
              return card.to(torch::kUInt8);
            }

            PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("test_card", &test_card); }
            """
        ],
    ),
]
