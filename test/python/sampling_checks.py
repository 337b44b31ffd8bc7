"""Runs an op that samples, forward and backward, beside its float64 reference."""

from collections.abc import Callable
from typing import NamedTuple

import pytest
import torch

import attn_mlir
import sampling_reference
from checks import assert_close, assert_same_bits
from gradients import assert_gradients
from places import each_place
from reference import exact
from sampling_inputs import cloud, maps, out_grad, values_in


def assert_right(found, expected, arguments):
    """Each of the two is a result, and gradients by name."""
    (out, grads), values = found, values_in(arguments)
    assert (out.dtype, out.device) == (values.dtype, values.device)
    assert_close(out, expected[0])
    for name, grad in expected[1].items():
        # The others pass through a softmax, where a zero may be a sum that cancels.
        is_exact = name in ("value", "values", "locations", "weights")
        assert_gradients(grads, {name: grad}, arguments, exact_zeros=is_exact)


class Sampler(NamedTuple):
    op: Callable
    definition: Callable
    make: Callable
    variables: tuple
    """The arguments that have a gradient if they hold floats. The values come first."""

    def _differentiate(self, function, arguments, dout, constant, convert):
        inputs = {
            name: convert(x.detach()).requires_grad_()
            for name, x in arguments.items()
            if name in self.variables and name not in constant
            if torch.is_tensor(x) and x.is_floating_point()
        }
        out = function(**arguments | inputs)
        grads = torch.autograd.grad(out, [*inputs.values()], convert(dout), materialize_grads=True)
        return out.detach(), dict(zip(inputs, grads, strict=True))

    def found(self, arguments, dout, constant=()):
        """The op's result, and its gradients by name."""
        return self._differentiate(self.op, arguments, dout, constant, lambda x: x)

    def expected(self, arguments, dout, constant=()):
        return self._differentiate(self.definition, arguments, dout, constant, exact)

    def check(self, arguments, dout=None, *, constant=()):
        """`constant` names arguments that want no gradient. Returns what `found` does."""
        dout = out_grad(arguments) if dout is None else dout
        found = self.found(arguments, dout, constant)
        assert_right(found, self.expected(arguments, dout, constant), arguments)
        assert_same_bits(found[0], self.op(**arguments))
        return found

    def rows_read(self, arguments, dout):
        """[B, N, H]: the rows of the values that reach the nonzero elements of `dout`."""
        return values_in(self.expected(arguments, dout)[1]).any(-1)


DEFORMABLE = Sampler(
    attn_mlir.deformable, sampling_reference.deformable, maps, ("value", "locations", "weights")
)
POINTS = Sampler(
    attn_mlir.deformable_points,
    sampling_reference.deformable_points,
    cloud,
    ("values", "query_pos", "offsets", "logits", "tau"),
)

each_sampler = pytest.mark.parametrize("sampler", [DEFORMABLE, POINTS], ids=["maps", "points"])

emulated_once = each_place(wide=["sm_89_emulated"])
"""The GPU targets share the schedule of a gather, and test_deformable.py emulates it on each."""
