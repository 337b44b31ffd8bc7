"""Runs the two neighborhood ops, forward and backward, beside their float64 references."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.nn.functional import one_hot, pad

import attn_mlir
import neighborhood_reference
from gradients import check_softmax, differentiate, result_grads
from neighborhood_inputs import image, listed
from neighborhood_reference import axes_of, coordinates, visible_on_axis


class Family(NamedTuple):
    op: Callable
    """Returns out and lse."""
    definition: Callable
    make: Callable
    heads_axis: int
    bias: str

    def check(self, arguments, grads=None, constant=()):
        """As the checks in gradients.py."""
        grads = grads or grads_for(arguments)
        return check_softmax(self.op, self.definition, arguments, grads, constant)

    def found(self, arguments, grads):
        """out, lse and the gradients, by name."""
        (out, lse), found = differentiate(self.op, arguments, grads)
        return {"out": out, "lse": lse, **found}


def grads_for(arguments, through=("out", "lse")):
    return result_grads(arguments["q"], arguments["v"], through)


GRID = Family(
    functools.partial(attn_mlir.neighborhood, return_lse=True),
    neighborhood_reference.neighborhood,
    image,
    heads_axis=-2,
    bias="position_bias",
)
INDEXED = Family(
    functools.partial(attn_mlir.indexed_neighborhood, return_lse=True),
    neighborhood_reference.indexed_neighborhood,
    listed,
    heads_axis=1,
    bias="bias",
)


def check_visible_keys(device, dtype, grid, *, dim=32, value_dim=None, **window):
    """Reads from the op's results which keys each query sees, where one wrong key cannot hide.

    With equal scores, and values that hold a key's indices as ones among zeros, out shows the
    indices seen on each axis. lse counts the keys, so no combination of those can be missing.
    The channels are spread over as many heads as they need.
    """
    value_dim = value_dim or dim
    indices = coordinates(grid)
    marks = torch.cat([one_hot(i) for i in indices], 1)
    v = pad(marks, (0, -sum(grid) % value_dim)).view(1, *grid, -1, value_dim).to(device, dtype)
    zeros = v.new_zeros(*v.shape[:-1], dim)
    out, lse = GRID.op(zeros, zeros, v, **window)

    axes = axes_of(grid, **window)
    seen = [visible_on_axis(*axis)[i] for axis, i in zip(axes, indices, strict=True)]
    shares = torch.cat([x / x.sum(1, keepdim=True) for x in seen], 1)
    found = out.cpu().float().reshape(len(marks), -1)[:, : sum(grid)]
    assert ((found > 0) != (shares > 0)).nonzero().tolist() == [], f"on the grid {grid}"
    torch.testing.assert_close(found, shares, atol=0, rtol=2**-7)
    counts = lse.cpu().reshape(len(marks), -1).exp().round()
    assert (counts == math.prod(x.sum(1, keepdim=True) for x in seen)).all()
