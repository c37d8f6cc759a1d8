"""Hold an operator's schema, results, fake and gradient to the right ones."""

import torch

from tensortrail.exercises import Mistake, same

from ..kit import operators

TYPES = {"number": "Scalar", "Optional[number]": "Scalar?", "Optional[ScalarType]": "ScalarType?"}
FROM_PYTHON = {"Meta": "torch.library.register_fake", "Autograd": "torch.library.register_autograd"}


def with_kernel(name, key):
    return operators.with_kernel(name, key, FROM_PYTHON.get(key, ""))


def same_schema(space, text):
    want = torch._C.parse_schema(f"{space}::{text}")
    got = operators.find(want.name)._schema
    names, wanted = ([argument.name for argument in x.arguments] for x in (got, want))
    if names != wanted:
        raise Mistake(f"The arguments are named {names}; they should be {wanted}.")

    def facts(argument):
        kind, default = str(argument.real_type), argument.default_value
        if isinstance(default, float) and default.is_integer():
            default = int(default)
        yield f"the type {TYPES.get(kind, kind)}"
        yield f"the default {default}" if argument.has_default_value() else "no default"
        yield "its place after a *" if argument.kwarg_only else "no * before it"
        yield "an alias mark, such as (a!)" if argument.alias_info else "no alias mark"

    for mine, theirs in zip(got.arguments, want.arguments, strict=True):
        for found, right in zip(facts(mine), facts(theirs), strict=True):
            if found != right:
                raise Mistake(f"In the schema, {mine.name} has {found}; it should have {right}.")
    if not str(got).endswith("-> Tensor"):
        raise Mistake(f"The schema is {got}. It should end with -> Tensor.")


def same_new_tensor(got, want):
    same(got, want, tolerance=1e-12 if want.dtype == torch.float64 else None)
    if not got.is_contiguous():
        raise Mistake(f"The result has strides {list(got.stride())}; it should be contiguous.")


def same_fake(got, x, dtype=None):
    if not isinstance(got, torch.Tensor):
        raise Mistake(f"The fake returns {got!r}; it should return a tensor.")
    want = x.new_empty(x.shape, dtype=dtype)
    for label, fact in [
        ("sizes", lambda t: list(t.shape)),
        ("dtype", lambda t: t.dtype),
        ("device", lambda t: t.device),
        ("strides", lambda t: list(t.stride())),
    ]:
        if fact(got) != fact(want):
            raise Mistake(
                f"The fake's result has {label} {fact(got)}, "
                f"but a real kernel's would have {fact(want)}."
            )
    if got is x:
        raise Mistake("The fake returns x itself, but the real kernel returns a new tensor.")


def same_gradient(op, reference, x, *args, **kwargs):
    """The incoming gradient is not all ones, which would hide a formula that ignores it."""
    leaves = x.clone().requires_grad_(), x.clone().requires_grad_()
    for function, leaf in zip((op, reference), leaves, strict=True):
        try:
            y = function(leaf, *args, **kwargs)
        except TypeError as error:
            if "keyword_only_inputs" not in str(error):
                raise
            raise Mistake(
                f"It raised TypeError: {error}\nThe setup function takes "
                "(ctx, inputs, keyword_only_inputs, output) if the schema has a *, "
                "and (ctx, inputs, output) if it has none."
            ) from None
        function(leaf, args[0] / 2, **kwargs)  # what one call saves, the next must not replace
        g = torch.arange(1, y.numel() + 1, dtype=y.dtype).view(y.shape)
        try:
            y.backward(given := g.clone())
        except RuntimeError as error:
            if "incorrect number of gradients" not in str(error):
                raise
            raise Mistake(  # torch's own message counts a hidden argument too
                "The backward function should return two values: "
                "the gradient of x, and None for the number."
            ) from None
        if not given.equal(g):
            raise Mistake(
                "The backward function changed g, which other operators may also be given."
            )
    same(leaves[0].grad, leaves[1].grad, "The gradient of x", tolerance=1e-5)
    if x.dtype == torch.float64:
        torch.autograd.gradcheck(lambda t: op(t, *args, **kwargs), x.clone().requires_grad_())


def grid(*sizes, dtype=torch.float32):
    return torch.arange(torch.Size(sizes).numel(), dtype=dtype).view(sizes) - 2


def fakes(fake, x, args, kwargs):
    try:
        result = fake(x, *args, **kwargs)
    except TypeError as error:
        raise Mistake(
            f"It raised TypeError: {error}\nThe fake needs the schema's arguments and defaults: "
            "torch leaves out an argument that equals its default."
        ) from None
    same_fake(result, x, kwargs.get("dtype"))
