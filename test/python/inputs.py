"""Test inputs. They are drawn on the CPU, so that every device sees the same values."""

import math

import pytest
import torch

import reference

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}

each_dtype = pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)
each_kernel_dtype = pytest.mark.parametrize(
    "dtype", [torch.bfloat16, torch.float32], ids=["bf16", "fp32"]
)
"""One type for the tensor cores, and the one that does without them."""

each_causality = pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])
each_direction = pytest.mark.parametrize("descending", [False, True], ids=["up", "down"])

FAINT = -14.0
"""A score this far below a row's largest is well under the default threshold of a skip list."""


def normal(device, dtype, *shape):
    return torch.randn(shape).to(device, dtype)


def coin_flips(device, *shape):
    return (torch.rand(shape) < 0.5).to(device)


def usual_head_size(dtype):
    """float32 takes no tensor core, so its code is the same at any size, and slow to emulate."""
    return 24 if dtype == torch.float32 else 128


def qkv(
    device, dtype, queries, keys=None, *, batch=2, heads=2, key_heads=None, dim=None, value_dim=None
):
    """Unit-normal q, k and v. A size that is left out equals its counterpart."""
    dim = dim or usual_head_size(dtype)
    keys = queries if keys is None else keys
    key_heads, value_dim = key_heads or heads, value_dim or dim
    return (
        normal(device, dtype, batch, heads, queries, dim),
        normal(device, dtype, batch, key_heads, keys, dim),
        normal(device, dtype, batch, key_heads, keys, value_dim),
    )


def plant(q, k, levels, *, rows=128, columns=128, scale=None):
    """Makes the scores of each block of `rows` x `columns` scatter about `levels[..., i, j]`.

    Each block of queries takes one of the last channels, in which the keys hold its levels.
    """
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    blocks = levels.shape[-2]
    q[..., -blocks:] = 8 * torch.eye(blocks).repeat_interleave(rows, 0)[: q.shape[2]]
    k[..., -blocks:] = levels.mT.repeat_interleave(columns, -2)[..., : k.shape[2], :] / (8 * scale)


def list_shape(q, k, tile=(128, 128)):
    """(B, H, query tiles, key tiles)."""
    return *q.shape[:2], math.ceil(q.shape[2] / tile[0]), math.ceil(k.shape[2] / tile[1])


def patchy_qkv(*args, tile=(128, 128), scale=None, **sizes):
    """As `qkv`, with about half of the tiles faint, so that skip lists break into ranges."""
    q, k, v = qkv(*args, **sizes)
    levels = FAINT * coin_flips("cpu", *k.shape[:2], *list_shape(q, k, tile)[2:])
    plant(q, k, levels, rows=tile[0], columns=tile[1], scale=scale)
    return q, k, v


def random_list(q, k, *, tile=(128, 128), share=0.75, descending=False):
    """A list that names each tile with the probability `share`."""
    *leading, key_tiles = list_shape(q, k, tile)
    named = torch.rand(math.prod(leading), key_tiles) < share
    rows = [reference.list_row(n.nonzero()[:, 0].tolist(), key_tiles, descending) for n in named]
    return torch.tensor(rows, dtype=torch.int16, device=q.device).view(*leading, key_tiles + 2)


def uniform_list(q, k, row=None, *, tile=(128, 128)):
    """A list that has `row` for every query tile; by default, the row that names every tile."""
    *leading, key_tiles = list_shape(q, k, tile)
    row = [2, 0, key_tiles] if row is None else row
    padded = row + [-1] * (key_tiles + 2 - len(row))
    return torch.tensor(padded, dtype=torch.int16, device=q.device).repeat(*leading, 1)


def _stored_as(*order):
    def store(x):
        return x.permute(order).contiguous().movedim((0, 1, 2, 3), order)

    return store


def _amid_junk(x, room, view):
    """A copy of `x` in `view` of a buffer of the shape `room`, whose rest must not be read."""
    junk = math.nan if x.is_floating_point() else 1
    return view(x.new_full(room, junk)).copy_(x)


def _with_margins(rows, columns):
    def store(x):
        *leading, height, width = x.shape
        room = (*leading, height + rows, width + columns)
        return _amid_junk(x, room, lambda buffer: buffer[..., :height, :width])

    return store


def _offset_by(elements):
    def store(x):
        return _amid_junk(x, [elements + x.numel()], lambda buffer: buffer[elements:].view(x.shape))

    return store


def _every_other_column(x):
    return _amid_junk(x, (*x.shape[:-1], 2 * x.shape[-1]), lambda buffer: buffer[..., ::2])


LAYOUTS = {
    "heads_last": _stored_as(0, 2, 1, 3),
    "length_first": _stored_as(2, 0, 1, 3),
    "transposed": _stored_as(0, 1, 3, 2),
    "aligned_margins": _with_margins(5, 8),
    "odd_margins": _with_margins(1, 1),
    "every_other_column": _every_other_column,
    "offset_1": _offset_by(1),
    "offset_2": _offset_by(2),
    "offset_3": _offset_by(3),
}
"""Functions that give a tensor of rank 4 other strides, or another alignment."""
