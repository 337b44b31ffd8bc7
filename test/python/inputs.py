"""Test inputs. They are drawn on the CPU, so that every device sees the same values."""

import math

import pytest
import torch

import reference

BF16, FP16, FP32 = torch.bfloat16, torch.float16, torch.float32
DTYPES = {"bf16": BF16, "fp16": FP16, "fp32": FP32}

each_dtype = pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)
each_kernel_dtype = pytest.mark.parametrize(
    "dtype", [torch.bfloat16, torch.float32], ids=["bf16", "fp32"]
)
"""One type for the tensor cores, and the one that does without them."""

each_causality = pytest.mark.parametrize("causal", [False, True], ids=["full", "causal"])
each_direction = pytest.mark.parametrize("descending", [False, True], ids=["up", "down"])
each_alignment = pytest.mark.parametrize("align", ["top_left", "bottom_right"])

FAINT = -14.0
"""A score this far below a row's largest is well under the default threshold of a skip list."""


def cases(names, usual, wide=()):
    """Parametrizes a test by kernel. The rows in `wide` are too many to compile in every run."""

    def case(row, marks=()):
        row = row if isinstance(row, tuple) else (row,)
        type_names = {dtype: name for name, dtype in DTYPES.items()}
        return pytest.param(*row, marks=marks, id="-".join(type_names.get(x, str(x)) for x in row))

    rows = [case(row) for row in usual] + [case(row, pytest.mark.wide) for row in wide]
    names = names.split()
    return pytest.mark.parametrize(names, rows, indirect=["form"] * ("form" in names))


def normal(device, dtype, *shape):
    return torch.randn(shape).to(device, dtype)


def native_normal(device, *shape):
    """In the type that the device is used with: bfloat16 on a GPU."""
    return normal(device, BF16 if device == "cuda" else FP32, *shape)


def coin_flips(device, *shape):
    return (torch.rand(shape) < 0.5).to(device)


def small_integers(like, channels=None):
    """-1, 0 or 1 in the first channels, and 0 in the rest. Sums of their products are exact."""
    values = torch.randint(-1, 2, like.shape)
    values[..., channels or like.shape[-1] :] = 0
    return values.to(like)


def alibi(device, *shape):
    return (2 ** -torch.linspace(2, 8, math.prod(shape))).view(shape).to(device)


def broadcast_shapes(batch, heads, queries, keys):
    return [
        (batch, heads, queries, keys),
        (batch, 1, queries, keys),
        (batch, 1, 1, keys),
        (heads, queries, 1),
        (queries, keys),
        (keys,),
    ]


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


def all_options(q, k, *, bias_shape=None, bias_dtype=None, align="bottom_right"):
    """Every option of `dense` but dropout."""
    (batch, heads, queries), keys = q.shape[:3], k.shape[2]
    return {
        "scale": 0.07,
        "causal": True,
        "window": (150, 9),
        "align": align,
        "bias": normal(q.device, bias_dtype or q.dtype, *(bias_shape or (heads, queries, keys))),
        "mask": coin_flips(q.device, batch, 1, queries, keys),
        "slopes": alibi(q.device, batch, heads),
        "softcap": 4.0,
        "sink": normal(q.device, FP32, batch, heads),
    }


def dense_with_sums(device, dtype, queries, keys, bias_shape):
    """Every pair adds to the gradients of bias, slopes and sink, which are float32."""
    dim = None if dtype == FP32 else 64
    q, k, v = qkv(device, dtype, queries, keys, heads=4, key_heads=2, dim=dim)
    options = all_options(q, k, bias_shape=bias_shape, bias_dtype=FP32, align="top_left")
    options |= {"slopes": alibi(device, 4), "sink": normal(device, FP32, 4), "window": (300, 0)}
    return {"q": q, "k": k, "v": v, **options}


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


def far_apart(*tensors):
    """Copies, in one buffer, whose batches lie 2^30 elements apart. The gaps are never touched."""
    buffer = tensors[0].new_empty(2**31 + sum(x[0].numel() for x in tensors))
    offset = 0
    for x in tensors:
        yield buffer.as_strided(x.shape, (2**30, *x.stride()[1:]), offset).copy_(x)
        offset += x[0].numel()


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
