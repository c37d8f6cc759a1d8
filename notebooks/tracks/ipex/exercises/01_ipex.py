import copy
from unittest import mock

import torch
from packaging.version import Version
from torch import nn

from tensortrail.exercises import Exercise, Mistake, Wrong

FLAT = """graph(%x : Tensor):
  %a : Tensor = aten::relu(%x)
  %b : Tensor = aten::tanh(%a)
  %c : Tensor = aten::relu_(%b)
  return (%c)"""
NESTED = """graph(%x : Tensor, %flag : bool):
  %y : Tensor = prim::If(%flag)
    block0():
      %a : Tensor = aten::relu(%x)
      -> (%a)
    block1():
      %b : Tensor = prim::If(%flag)
        block0():
          %c : Tensor = aten::relu(%x)
          -> (%c)
        block1():
          -> (%x)
      -> (%b)
  return (%y)"""


def normalisations():
    for outputs, inputs, side in [(2, 2, 1), (3, 3, 3), (4, 2, 3)]:
        mean, gamma, beta = torch.randn(3, outputs)
        yield torch.randn(outputs, inputs, side, side), mean, torch.rand(outputs), gamma, beta, 0.1


def fold(weight, mean, variance, gamma, beta, eps):
    parts = nn.utils.fuse_conv_bn_weights(weight, None, mean, variance, eps, gamma, beta)
    return tuple(part.detach() for part in parts)


def small_models():
    for training in (False, True):
        layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU()
        yield nn.Sequential(*layers).train(training), torch.randn(2, 3, 8, 8)


def watch_optimize(speed_up, model, example):
    import intel_extension_for_pytorch as ipex

    before = copy.deepcopy(model)
    with mock.patch.object(ipex, "optimize", wraps=ipex.optimize) as optimize:
        result = speed_up(model, example)
    if not isinstance(result, nn.Module) or nn.Conv2d in map(type, result.modules()):
        raise Mistake("The result is not a model with IPEX's convolutions.")
    if optimize.called and optimize.call_args.kwargs.get("sample_input") is None:
        raise Mistake("IPEX got no `sample_input`, so it had to guess how to pack the weights.")
    if not model[0].weight.is_contiguous():
        raise Mistake("`optimize` made the caller's model channels-last. Give it a copy.")
    if model.training != before.training:
        raise Mistake("`eval()` changed the caller's model. Copy first.")
    with torch.no_grad():
        if not torch.allclose(result(example), before.eval()(example), atol=1e-4):
            raise Mistake("Its outputs differ from the original's in eval() mode.")


EXERCISES = [
    Exercise(
        name="versions_match",
        cases=lambda: [
            ("2.8.0", "2.8.0"),
            ("2.13.0", "2.8.0"),
            ("2.8.0+xpu", "2.8.10+xpu"),
            ("2.10.0", "2.1.40+xpu"),
            ("2.1.0a0+cxx11.abi", "2.1.10+xpu"),
            ("1.8.0", "2.8.0"),
        ],
        reference=lambda ours, theirs: Version(ours).release[:2] == Version(theirs).release[:2],
        hints=[
            "A version is numbers with dots between them, not a decimal: 2.10 is not 2.1.",
            '`"2.8.10+xpu".split(".")` gives the parts. Compare the first two.',
        ],
        reasoning="""
            Whole parts are compared, so `10` never passes for `1`, and the third part, with its
            `+xpu` or `a0`, is ignored. Taking three characters worked for years, until torch
            reached 2.10.
        """,
        wrong=[
            Wrong("return torch_version == ipex_version", "is False; it should be True"),
            Wrong("return torch_version[:3] == ipex_version[:3]", "is True; it should be False"),
        ],
    ),
    Exercise(
        name="fold",
        cases=normalisations,
        reference=fold,
        tolerance=1e-5,
        hints=[
            "Multiply the formula out into `y * scale + shift`. The shift is the new bias.",
            "To scale a channel, scale its weights. Give `scale` sizes `[-1, 1, 1, 1]`.",
        ],
        reasoning="""
            A convolution is linear in its weights, so the scale can move into them. The mean is
            subtracted before the scaling, so it is scaled too. Broadcasting lines up the *last*
            dimensions, which is why `scale` needs three more. This holds only in `eval()` mode,
            where the mean and variance are constants.
        """,
        wrong=[
            Wrong(
                """
                scale = gamma / (variance + eps).sqrt()
                return weight * scale.reshape(-1, 1, 1), beta - mean * scale
                """,
                "Item 0 of the result has the value",
            ),
            Wrong(
                """
                scale = gamma / (variance + eps).sqrt()
                return weight * scale.reshape(-1, 1, 1, 1), beta - mean
                """,
                "Item 1 of the result has the value",
            ),
        ],
    ),
    Exercise(
        name="speed_up",
        bug_hunt=True,
        cases=small_models,
        use=watch_optimize,
        hints=[
            "There are three bugs: in what goes in, what comes out, and what is left out.",
            "`eval()` works in place too, so call it on the `copy.deepcopy`, not before.",
        ],
        reasoning="""
            The optimised model was thrown away, so nothing got faster. Had it been kept, it might
            have been slower, for want of `sample_input`. And both `eval()` and the change to
            channels-last were made to the caller's model. The values were the same, so Python
            never noticed, but a raw pointer sees the new order.
        """,
        wrong=[
            Wrong("return ipex.optimize(copy.deepcopy(model).eval())", "no `sample_input`"),
            Wrong("return ipex.optimize(model.eval(), sample_input=example)", "channels-last"),
            Wrong(
                "return ipex.optimize(copy.deepcopy(model.eval()), sample_input=example)",
                "Copy first",
            ),
        ],
    ),
    Exercise(
        name="count_nodes",
        cpp=True,
        cases=lambda: [(FLAT, "relu"), (FLAT, "ipex"), (NESTED, "relu"), (NESTED, "If")],
        reference=lambda text, word: text.count(word),
        reminder="The count should include the nodes inside every `prim::If`, at any depth.",
        hints=[
            "`text.find(word) != std::string::npos` is C++ for `word in text`.",
            "For each block of a node, `count_nodes` can call itself.",
        ],
        reasoning="""
            A graph is a block of nodes, and a node may hold more blocks, so the count is
            recursive. `find` returns a position, and `npos` for none. Used as a condition it is
            true for every kind but one that *starts* with the word.
        """,
        wrong=[
            Wrong(
                """
                int count = 0;
                for (auto* node : block->nodes())
                  count += std::string(node->kind().toQualString()).find(word) != std::string::npos;
                return count;
                """,
                "is 0; it should be 2",
            ),
            Wrong(
                """
                int count = 0;
                for (auto* node : block->nodes()) {
                  if (std::string(node->kind().toQualString()).find(word)) ++count;
                  for (auto* inner : node->blocks()) count += count_nodes(inner, word);
                }
                return count;
                """,
                "is 3; it should be 2",
            ),
        ],
    ),
]
