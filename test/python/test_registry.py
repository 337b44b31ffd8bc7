"""Every op in torch.ops.attn_mlir, backward ops included, traces as it runs."""

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_map_only

from calls import CALLS, DIFFERENTIABLE, Recorder, assert_same, both_passes, each_device


def registered():
    names = (name.partition("::") for name in torch._C._dispatch_get_all_op_names())
    return sorted(op for namespace, _, op in names if namespace == "attn_mlir")


# The call that reaches each op and its backward op.
CASES = {
    "decode": "decode_pages",
    "deformable": "deformable_lists",
    "deformable_points": "points_tensors",
    "dense": "dense_options",
    "elementwise": "elementwise",
    "gumbel": "gumbel",
    "gumbel_noise": "noise_tensor",
    "indexed_neighborhood": "indexed",
    "merge": "merge",
    "nearest4": "nearest4",
    "neighborhood": "neighborhood",
    "online": "defined",
    "plan_members": "indexed",
    "plan_tiles": "defined",
    "reverse_members": "indexed",
    "skip_list": "skip_list_tensors",
    "varlen": "varlen",
}


def record(name, device):
    """The arguments with which the op `name` is called."""
    case = CASES.get(name.removesuffix("_backward"))
    assert case, f"attn_mlir::{name} needs a case here"
    function, make = CALLS[case]
    with Recorder() as recorder:
        if case in (*DIFFERENTIABLE, "elementwise"):
            both_passes(function, make(device))
        else:
            function(**make(device))
    op = getattr(torch.ops.attn_mlir, name).default
    arguments = next(call.args for call in recorder.calls if call.op == op)
    return op, tree_map_only(torch.Tensor, torch.Tensor.detach, arguments)


def facts(tensors):
    return [(x.shape, x.dtype, x.stride(), x.device) for x in tensors]


@pytest.mark.parametrize("name", registered())
@each_device
@pytest.mark.usefixtures("_repeatable")
def test_every_registered_op(name, device):
    op, arguments = record(name, device)
    expected = op(*arguments)
    assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}

    with FakeTensorMode() as mode:
        fakes = op(*tree_map_only(torch.Tensor, mode.from_tensor, arguments))
    assert facts(fakes) == facts(expected)
    assert_same(torch.compile(lambda: op(*arguments), fullgraph=True)(), expected)


def test_no_case_is_left_over():
    assert set(CASES) <= set(registered())
