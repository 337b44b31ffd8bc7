"""Runs a variant from `define` beside float64 attention over whole matrices."""

import importlib.util
import math
from pathlib import Path

import torch

import reference
from checks import assert_attention, assert_close, assert_same_bits
from gradients import GRADIENT_BOUND, result_grads

_spec = importlib.util.spec_from_file_location(
    "variants", Path(__file__).parents[2] / "examples/variants.py"
)
examples = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(examples)


def whole(q, k, v, *, score=lambda s: s, visible=None, output=lambda o: o):
    groups = q.shape[1] // k.shape[1]
    k, v = (x.repeat_interleave(groups, 1) for x in (k, v))
    s = score(q @ k.mT / math.sqrt(q.shape[3]))
    if visible is not None:
        s = s.masked_fill(~visible, -math.inf)
    is_empty = (s == -math.inf).all(-1, keepdim=True)
    s = s.masked_fill(is_empty, 0)
    lse = s.logsumexp(-1).masked_fill(is_empty[..., 0], -math.inf)
    return output(s.softmax(-1).masked_fill(is_empty, 0) @ v), lse


def check(variant, definition, q, k, v, *tensors, grads=None, **options):
    """`definition` takes the extra tensors, and returns the keywords of `whole`."""
    grads = grads or result_grads(q, v)

    def run(function, convert):
        leaves = [convert(x).requires_grad_(x.is_floating_point()) for x in (q, k, v, *tensors)]
        results = function(*leaves)
        floats = [x for x in leaves if x.requires_grad]
        seeds = [convert(grad).to(x.dtype) for grad, x in zip(grads, results, strict=True)]
        return results, torch.autograd.grad(results, floats, seeds)

    results, found = run(lambda *x: variant(*x, return_lse=True, **options), torch.Tensor.detach)
    wanted, expected = run(
        lambda q, k, v, *x: whole(q, k, v, **definition(*x)),
        lambda x: x.detach().cpu().double() if x.is_floating_point() else x.cpu(),
    )
    assert_attention(*results, reference.Attention(*(x.detach() for x in wanted)))
    assert_same_bits(results[0], variant(q, k, v, *tensors, **options))
    for ours, theirs in zip(found, expected, strict=True):
        assert_close(*torch.atleast_1d(ours, theirs), GRADIENT_BOUND[q.dtype], exact_zeros=False)


def on_whole_axes(q, k, v, *, score=None, mask=None, output=None):
    """A `definition` for `check`: PyTorch runs the variant's functions on all indices at once."""
    b, h, i = (torch.arange(q.shape[n]).view(-1, *[1] * (3 - n)) for n in range(3))
    j, d = torch.arange(k.shape[2]), torch.arange(v.shape[3])

    def definition(*tensors):
        parts = {
            "score": score and (lambda s: score(s, b, h, i, j, *tensors)),
            "visible": mask and mask(b, h, i, j, *tensors),
            "output": output and (lambda o: output(o, b, h, i, d, *tensors)),
        }
        return {name: part for name, part in parts.items() if part is not None}

    return definition
