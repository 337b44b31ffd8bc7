"""Runs an op's backward beside float64 autograd of its reference.

Each check returns the gradients by the name of their argument. Its options are the op's, and:

- `grads`, the gradients of out and lse, of which either may be None; by default, both are drawn.
- `constant`, the names of arguments that want no gradient.
"""

import functools

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

import attn_mlir
import reference
from checks import assert_attention, assert_choices, assert_close, assert_same_bits, noise_for
from inputs import BF16, FP16, FP32, normal

GRADIENT_BOUND = {BF16: 1e-2, FP16: 2e-3, FP32: 5e-5}

_DIFFERENTIABLE = (
    *("q", "k", "v", "bias", "slopes", "sink", "outs", "lses"),
    *("position_bias", "extra_k", "extra_v", "blank_k", "blank_v"),
)


def result_grads(q, v, through=("out", "lse")):
    """Gradients for out and lse. That of lse is as large as the products of the other with v."""
    rows, width = q.shape[:-1], v.shape[-1]
    grads = {"out": normal(q.device, q.dtype, *rows, width)}
    grads["lse"] = width**0.5 * normal(q.device, FP32, *rows)
    return [grad if name in through else None for name, grad in grads.items()]


def differentiate(op, arguments, grads, constant=(), convert=lambda x: x):
    """The results of `op`, and the gradients of its arguments, given those of the results."""
    names = [name for name in arguments if name in _DIFFERENTIABLE and name not in constant]
    inputs = {name: arguments[name] for name in names}
    inputs = tree_map(lambda x: convert(x.detach()).requires_grad_(), inputs)
    results = op(**arguments | inputs)

    used = [n for n, grad in enumerate(grads) if grad is not None and results[n].requires_grad]
    leaves, structure = tree_flatten(inputs)
    found = torch.autograd.grad(
        [results[n] for n in used],
        leaves,
        [convert(grads[n]) for n in used],
        materialize_grads=True,
    )
    return [result.detach() for result in results], tree_unflatten(found, structure)


def assert_gradients(found, expected, arguments, *, exact_zeros):
    """The main type sets the bound, also for a gradient that is itself float32.

    Without `exact_zeros`, a zero may be a difference that only cancels in exact arithmetic, as it
    is in the gradient of a query that sees one key.
    """
    bound = GRADIENT_BOUND[tree_leaves(arguments)[0].dtype]
    for name in expected:
        triples = zip(*(tree_leaves(x[name]) for x in (found, expected, arguments)), strict=True)
        for grad, wanted, argument in triples:
            assert (grad.dtype, grad.device) == (argument.dtype, argument.device)
            try:
                assert_close(grad, wanted, bound, exact_zeros=exact_zeros or name == "v")
            except AssertionError as error:
                raise AssertionError(f"the gradient of {name}: {error}") from None


def check_softmax(op, definition, arguments, grads, constant):
    """Both functions return out and lse."""
    results, found = differentiate(op, arguments, grads, constant)
    wanted, expected = differentiate(definition, arguments, grads, constant, reference.exact)
    assert_attention(*results, reference.Attention(*wanted))
    for result, without_gradients in zip(results, op(**arguments), strict=True):
        assert_same_bits(result, without_gradients)
    assert_gradients(found, expected, arguments, exact_zeros=grads[1] is not None)
    return found


dense = functools.partial(attn_mlir.dense, return_lse=True)
gumbel = functools.partial(attn_mlir.gumbel, return_index=True)


def skip_list(**arguments):
    out, _, lse = attn_mlir.skip_list(**arguments, return_lse=True)
    return out, lse


def check_dense_gradients(q, k, v, *, grads=None, constant=(), **options):
    arguments = {"q": q, "k": k, "v": v, **options}
    return check_softmax(dense, reference.dense, arguments, grads or result_grads(q, v), constant)


def check_skip_list_gradients(q, k, v, read_list=None, *, grads=None, constant=(), **options):
    def definition(**arguments):
        expected = reference.skip_list(**arguments)
        return expected.out, expected.lse

    arguments = {"q": q, "k": k, "v": v, "read_list": read_list, **options}
    return check_softmax(skip_list, definition, arguments, grads or result_grads(q, v), constant)


def check_merge_gradients(outs, lses, *, grads=None, constant=()):
    grads = grads or result_grads(outs[0], outs[0])
    arguments = {"outs": outs, "lses": lses}
    return check_softmax(attn_mlir.merge, reference.merge, arguments, grads, constant)


def check_gumbel_gradients(
    q, k, v, *, op=gumbel, seed=0, tau=1.0, grads=None, constant=(), **options
):
    """The reference is given the same noise, and the same choices once they have been checked."""
    grads = grads or result_grads(q, v, ["out"])
    arguments = {"q": q, "k": k, "v": v, "tau": tau, **options}
    (out, index), found = differentiate(op, arguments | {"seed": seed}, grads, constant)
    assert_choices(out, index, q, k, v, seed=seed, **options)
    assert_same_bits(out, attn_mlir.gumbel(**arguments, seed=seed))

    def definition(**arguments):
        return [reference.gumbel(g=noise_for(q, k, seed), index=index, **arguments)]

    _, expected = differentiate(definition, arguments, grads, constant, reference.exact)
    assert_gradients(found, expected, arguments, exact_zeros=False)
    assert not found["q"][index == -1].any()
    return found
