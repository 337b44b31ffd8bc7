"""Training needs memory that is linear in the length."""

import pytest
import torch

import gradients
from attn_mlir._tensors import Tensors
from gradients import differentiate, result_grads
from inputs import BF16, alibi, cases, qkv, uniform_list
from neighborhood_checks import GRID, INDEXED
from neighborhood_inputs import image, listed


def dense(device, length):
    q, k, v = qkv(device, BF16, length, batch=1, heads=1, dim=48)
    return gradients.dense, q, k, v, {"causal": True}, ["out"]


def skip_list(device, length):
    q, k, v = qkv(device, BF16, length, batch=1, heads=1)
    options = {"read_list": uniform_list(q, k, [2, 0, 1])}
    return gradients.skip_list, q, k, v, options, ["out", "lse"]


def gumbel(device, length):
    q, k, v = qkv(device, BF16, length, batch=1, heads=1, dim=48)
    return gradients.gumbel, q, k, v, {"slopes": alibi(device, 1), "seed": 0}, ["out"]


def neighborhood(device, length):
    options = image(device, grid=(length // 16, 16), heads=1)
    return GRID.op, *map(options.pop, "qkv"), options, ["out", "lse"]


def indexed(device, length):
    options = listed(device, queries=length, keys=length, heads=1)
    return INDEXED.op, *map(options.pop, "qkv"), options, ["out", "lse"]


@pytest.mark.parametrize("make", [dense, skip_list, gumbel, neighborhood, indexed])
@cases("form", ["deterministic"], wide=["default"])
def test_ten_times_the_length_takes_ten_times_the_memory(device, form, make, monkeypatch):
    """This counts the workspaces of forward and backward, and what is saved between them."""
    sizes = []
    allocate = Tensors.workspace

    def workspace(self, size):
        sizes.append(size)
        return allocate(self, size)

    def save(tensor):
        sizes.append(tensor.nbytes)
        return tensor

    def memory(length):
        op, q, k, v, options, through = make(device, length)
        sizes.clear()
        with torch.autograd.graph.saved_tensors_hooks(save, lambda tensor: tensor):
            differentiate(op, {"q": q, "k": k, "v": v, **options}, result_grads(q, v, through))
        return sum(sizes)

    monkeypatch.setattr(Tensors, "workspace", workspace)
    # One bit for each pair would add 0.2 MB to the longer, which takes a few MB at most.
    assert 0 < memory(1280) <= 10.1 * memory(128)
