"""A bad argument raises an error that names it, the rule and the value."""

import math

import numpy
import pytest
import torch
from torch import zeros
from torch.utils._pytree import tree_map_only

import attn_mlir
from attn_mlir.compat import affmae, msda, natten
from calls import CALLS, each_call, tensors_in

Q = zeros(2, 4, 6, 8)
KV = zeros(2, 2, 6, 8)
LSE = zeros(2, 4, 6)
LONGER = {"k": zeros(2, 2, 9, 8), "v": zeros(2, 2, 9, 8)}
NEEDS_ALIGN = "align must be 'top_left' or 'bottom_right' .* 6 queries and 9 keys, got None"


def keys(length):
    """k and v of any length, in no memory."""
    return dict.fromkeys("kv", zeros(2, 2, 1, 8).expand(2, 2, length, 8))


def cases(*rows):
    return pytest.mark.parametrize(("bad", "error", "message"), rows, ids=[row[2] for row in rows])


def each_of(*names):
    return pytest.mark.parametrize("op", [getattr(attn_mlir, name) for name in names], ids=names)


@each_of("dense", "skip_list", "gumbel")
@cases(
    ({"q": Q.numpy()}, TypeError, "q must be a torch.Tensor, got a numpy.ndarray"),
    ({"v": None}, TypeError, "v must be a torch.Tensor, got None"),
    ({"k": KV.to_sparse()}, TypeError, "k must be a strided tensor, got torch.sparse_coo"),
    ({"q": Q.double()}, TypeError, "q must have dtype torch.bfloat16 or .*, got torch.float64"),
    ({"k": KV.half()}, TypeError, "k must have q's dtype torch.float32, got torch.float16"),
    ({"v": KV.to("meta")}, ValueError, "v must be on q's device cpu, got meta"),
    ({"q": Q[0]}, ValueError, r"q must have the 4 dimensions \[B, H, Lq, D\], got shape \[4, 6, 8"),
    ({"v": zeros(2, 2, 6, 257)}, ValueError, "v must have a head size from 1 to 256, got 257"),
    ({"q": Q[..., :0]}, ValueError, "q must have a head size from 1 to 256, got 0"),
    ({"k": KV[:1]}, ValueError, "k must have q's batch size 2, got 1"),
    ({"k": KV[..., :4]}, ValueError, "k must have q's head size 8, got 4"),
    (
        {"k": zeros(2, 3, 6, 8)},
        ValueError,
        "k must have a number of heads that divides q's 4, got 3",
    ),
    ({"k": KV[:, :0]}, ValueError, "k must have a number of heads that divides q's 4, got 0"),
    ({"v": KV[:, :, :5]}, ValueError, r"v must have k's .* \[2, 2, 6\], got \[2, 2, 5\]"),
    (keys(2**29 + 1), ValueError, "k must have a length of at most 536870912, got 536870913"),
    ({"scale": "1"}, TypeError, "scale must be a number, got '1'"),
    ({"scale": zeros(())}, TypeError, "scale must be a number, got a torch.Tensor"),
    ({"scale": math.nan}, ValueError, "scale must be finite in float32, got nan"),
    ({"scale": -1e39}, ValueError, r"scale must be finite in float32, got -1e\+39"),
    ({"causal": None}, TypeError, "causal must be True or False, got None"),
)
def test_attention(op, bad, error, message):
    with pytest.raises(error, match=message):
        op(**{"q": Q, "k": KV, "v": KV, **bad})


@each_of("dense", "gumbel")
@cases(
    ({**LONGER, "causal": True}, ValueError, NEEDS_ALIGN),
    ({**LONGER, "slopes": zeros(4)}, ValueError, NEEDS_ALIGN),
    ({"align": "left"}, ValueError, "align must be 'top_left' or 'bottom_right', got 'left'"),
    ({"align": 0}, TypeError, "align must be a string, got 0"),
    ({"slopes": [1, 2]}, TypeError, r"slopes must be a torch.Tensor, got \[1, 2\]"),
    ({"slopes": zeros(2)}, ValueError, r"slopes must have shape \[H\] = \[4\] or .*, got \[2\]"),
    ({"seed": 0.5}, TypeError, "seed must be an integer, got 0.5"),
    ({"seed": 2**63}, ValueError, "seed must fit in 64 bits, got 9223372036854775808"),
    ({"seed": zeros(()).int()}, TypeError, "seed must have dtype torch.int64, got torch.int32"),
    ({"seed": zeros(1).long()}, ValueError, r"seed must be a 0-d tensor, got shape \[1\]"),
    ({"seed": zeros((), device="meta").long()}, ValueError, "seed must be on cpu, .* on meta"),
)
def test_positions_and_seed(op, bad, error, message):
    random = {"dropout": 0.5} if op is attn_mlir.dense else {}
    with pytest.raises(error, match=message):
        op(**{"q": Q, "k": KV, "v": KV, **random, **bad})


@cases(
    ({"return_lse": 1}, TypeError, "return_lse must be True or False, got 1"),
    ({**LONGER, "window": (None, 0)}, ValueError, NEEDS_ALIGN),
    ({"window": 3}, TypeError, r"window must be a pair \(left, right\), got 3"),
    ({"window": (1.5, 0)}, TypeError, "bound of window must be an integer, got 1.5"),
    ({"window": (-1, 0)}, ValueError, r"window must be at least 0, or None .*, got \(-1, 0\)"),
    ({"window": (0, 2**63)}, ValueError, "window must fit in 64 bits, got 9223372036854775808"),
    ({"softcap": 0}, ValueError, "softcap must be positive and finite in float32, got 0"),
    ({"softcap": math.inf}, ValueError, "softcap must be positive and finite in float32, got inf"),
    ({"softcap": True}, TypeError, "softcap must be a number, got True"),
    ({"bias": 1.0}, TypeError, "bias must be a torch.Tensor, got 1.0"),
    ({"bias": zeros(6).half()}, TypeError, "bias must have dtype torch.float32, got torch.float16"),
    (
        {"bias": zeros(2, 6, 6)},
        ValueError,
        r"bias must broadcast .* \[2, 4, 6, 6\], .* \[2, 6, 6\]",
    ),
    ({"bias": zeros(1, 1, 1, 1, 1)}, ValueError, r"bias must broadcast .* \[1, 1, 1, 1, 1\]"),
    ({"bias": zeros(6, device="meta")}, ValueError, "bias must be on cpu, .* on meta"),
    ({"mask": zeros(6, 6)}, TypeError, "mask must have dtype torch.bool, got torch.float32"),
    ({"mask": zeros(5).bool()}, ValueError, r"mask must broadcast .*, got shape \[5\]"),
    ({"sink": zeros(())}, ValueError, r"sink must have shape .* = \[2, 4\], got \[\]"),
    ({"sink": zeros(4).half()}, TypeError, "sink must have dtype torch.float32, got torch.float16"),
    ({"dropout": None}, TypeError, "dropout must be a number, got None"),
    ({"dropout": zeros(())}, TypeError, "dropout must be a number, got a torch.Tensor"),
    ({"dropout": -0.1}, ValueError, "dropout must be from 0 to 1, got -0.1"),
    ({"dropout": 1.5}, ValueError, "dropout must be from 0 to 1, got 1.5"),
    ({"dropout": math.nan}, ValueError, "dropout must be from 0 to 1, got nan"),
    ({"seed": 0.5}, TypeError, "seed must be an integer, got 0.5"),
)
def test_dense(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.dense(**{"q": Q, "k": KV, "v": KV, **bad})


@cases(
    ({"return_index": 1}, TypeError, "return_index must be True or False, got 1"),
    ({"tau": None}, TypeError, "tau must be a number, got None"),
    ({"tau": 0}, ValueError, "tau must be positive and finite in float32, got 0"),
    ({"tau": 1e-50}, ValueError, "tau must be positive and finite in float32, got 1e-50"),
    ({"tau": math.inf}, ValueError, "tau must be positive and finite in float32, got inf"),
    ({"tau": math.nan}, ValueError, "tau must be positive and finite in float32, got nan"),
    ({"noise": True}, TypeError, "noise must be a number, got True"),
    ({"noise": -math.inf}, ValueError, "noise must be finite in float32, got -inf"),
    ({"noise": math.nan}, ValueError, "noise must be finite in float32, got nan"),
)
@pytest.mark.parametrize("wants_gradient", [False, True], ids=["inference", "training"])
def test_gumbel(wants_gradient, bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.gumbel(Q.clone().requires_grad_(wants_gradient), KV, KV, **bad)


@cases(
    ({"seed": None}, TypeError, "seed must be an integer, got None"),
    ({"seed": zeros(())}, TypeError, "seed must have dtype torch.int64, got torch.float32"),
    ({"seed": zeros(2).long()}, ValueError, r"seed must be a 0-d tensor, got shape \[2\]"),
    ({"shape": (2, 3)}, TypeError, r"shape must be the four sizes .*, got \(2, 3\)"),
    ({"shape": (1, 1, 1, 2.0)}, TypeError, "size of shape must be an integer, got 2.0"),
    ({"shape": (1, -1, 1, 1)}, ValueError, r"shape must be from 0 to .*, got \(1, -1, 1, 1\)"),
    ({"shape": (0, 1, 1, 2**29 + 1)}, ValueError, "shape must be from 0 to 536870912, got"),
)
def test_gumbel_noise(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.gumbel_noise(**{"seed": 0, "shape": (1, 1, 2, 2), **bad})


@cases(
    ({"return_lse": 1}, TypeError, "return_lse must be True or False, got 1"),
    ({**LONGER, "causal": True}, ValueError, "causal needs as many queries as keys, got 6 and 9"),
    ({"read_list": [2, 0, 1]}, TypeError, r"read_list must be a torch.Tensor, got \[2, 0, 1\]"),
    (
        {"read_list": zeros(2, 4, 1, 3).int()},
        TypeError,
        "read_list .* torch.int16, got torch.int32",
    ),
    ({"read_list": zeros(3).short()}, ValueError, r"read_list .* = \[2, 4, 1, 3\], got \[3\]"),
    ({"read_list": zeros(2, 4, 1, 2).short()}, ValueError, r"read_list .*, got \[2, 4, 1, 2\]"),
    ({"tile": 128}, TypeError, r"tile must be a pair \(queries, keys\), got 128"),
    ({"tile": (128, None)}, TypeError, "size of tile must be an integer, got None"),
    ({"tile": (128, 192)}, ValueError, r"tile must be a multiple of 128 .*, got \(128, 192\)"),
    ({"tile": (0, 128)}, ValueError, r"tile must be .* from 128 to 4096, got \(0, 128\)"),
    ({"tile": (8192, 128)}, ValueError, r"tile must be .* from 128 to 4096, got \(8192, 128\)"),
    (keys(128 * 32765 + 1), ValueError, "k must have at most 32765 tiles, got 32766"),
    ({"threshold": None}, TypeError, "threshold must be a number, got None"),
    ({"threshold": math.nan}, ValueError, "threshold must be a number, got nan"),
    ({"threshold": zeros(2)}, ValueError, r"threshold must be a 0-d tensor, got shape \[2\]"),
    ({"threshold": torch.tensor(1)}, TypeError, "threshold .* torch.float32, got torch.int64"),
    ({"descending": "up"}, TypeError, "descending must be True or False, got 'up'"),
    ({"descending": zeros(())}, TypeError, "descending .* torch.bool, got torch.float32"),
    ({"must_keep": 5}, TypeError, "must_keep must be a list of pairs .*, got 5"),
    ({"must_keep": [0, 5]}, TypeError, r"range of must_keep must be a pair \(start, end\), got 0"),
    ({"must_keep": [(0, 0.5)]}, TypeError, "bound of must_keep must be an integer, got 0.5"),
    ({"must_keep": [(5, 2)]}, ValueError, r"must_keep must have 0 <= start <= end, got \(5, 2\)"),
    ({"must_keep": [(-1, 2)]}, ValueError, r"must_keep must have 0 <= start <= end, got \(-1, 2\)"),
)
def test_skip_list(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.skip_list(**{"q": Q, "k": KV, "v": KV, **bad})


@cases(
    ({"outs": Q}, TypeError, "outs must be a list of tensors, got a torch.Tensor"),
    ({"lses": [LSE, None]}, TypeError, "each of lses must be a torch.Tensor, got None"),
    ({"lses": [LSE]}, ValueError, "outs and lses must hold the same number .*, got 2 and 1"),
    ({"outs": [], "lses": []}, ValueError, "outs and lses .* at least 1, got 0 and 0"),
    ({"outs": [Q.int(), Q]}, TypeError, r"outs\[0\] must have dtype .*, got torch.int32"),
    ({"outs": [zeros(()), Q]}, ValueError, r"outs\[0\] must have 1 to 8 dimensions.* shape \[\]"),
    ({"outs": [Q, Q.half()]}, TypeError, r"outs\[1\] .* torch.float32, got torch.float16"),
    ({"outs": [Q, KV]}, ValueError, r"outs\[1\] .* = \[2, 4, 6, 8\], got \[2, 2, 6, 8\]"),
    ({"lses": [LSE, LSE.half()]}, TypeError, r"lses\[1\] .* torch.float32, got torch.float16"),
    ({"lses": [Q, LSE]}, ValueError, r"lses\[0\] .* = \[2, 4, 6\], got \[2, 4, 6, 8\]"),
    ({"lses": [LSE, LSE.to("meta")]}, ValueError, r"lses\[1\] must be on cpu, .* on meta"),
)
def test_merge(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.merge(**{"outs": [Q, Q], "lses": [LSE, LSE], **bad})


def ints(*shape):
    return zeros(shape, dtype=torch.int32)


def pages(size):
    return {**dict.fromkeys("kv", zeros(5, 2, size, 8)), "page_table": ints(2, 3)}


@cases(
    ({"q": None}, TypeError, "q must be a torch.Tensor, got None"),
    ({"v": KV[0, 0]}, ValueError, r"v must have the 4 dimensions .*, got shape \[6, 8\]"),
    ({"v": KV.to_sparse()}, TypeError, "v must be a strided tensor, got torch.sparse_coo"),
    ({"k": KV.half()}, TypeError, "k must have q's dtype torch.float32, got torch.float16"),
    ({"k": KV[:1]}, ValueError, "k must have q's batch size 2, got 1"),
    ({"q": zeros(2, 4, 17, 8)}, ValueError, "q must have 1 to 16 new tokens, got 17"),
    ({"q": Q[:, :, :0]}, ValueError, "q must have 1 to 16 new tokens, got 0"),
    ({"v": zeros(2, 2, 6, 577)}, ValueError, "v must have a head size from 1 to 576, got 577"),
    ({"lengths": [3, 4]}, TypeError, r"lengths must be a torch.Tensor, got \[3, 4\]"),
    ({"lengths": ints(2).long()}, TypeError, "lengths .* torch.int32, got torch.int64"),
    ({"lengths": ints(3)}, ValueError, r"lengths must have shape \[B\] = \[2\], got \[3\]"),
    ({"lengths": ints(2).to("meta")}, ValueError, "lengths must be on cpu, .* on meta"),
    ({"page_table": 0}, TypeError, "page_table must be a torch.Tensor, got 0"),
    ({"page_table": zeros(2, 3)}, TypeError, "page_table .* torch.int32, got torch.float32"),
    ({"page_table": ints(2)}, ValueError, r"page_table .* q's batch size 2, got \[2\]"),
    ({"page_table": ints(1, 3)}, ValueError, r"page_table .* q's batch size 2, got \[1, 3\]"),
    (pages(24), ValueError, "k must have a page size that is a positive multiple of 16, got 24"),
    (pages(0), ValueError, "k must have a page size that is a positive multiple of 16, got 0"),
    (pages(16) | {"v": zeros(4, 2, 16, 8)}, ValueError, r"v .* \[5, 2, 16\], got \[4, 2, 16\]"),
    (
        pages(16) | {"page_table": ints(2, 1).expand(2, 2**25 + 1)},
        ValueError,
        "each cache of page_table must have a length of at most 536870912, got 536870928",
    ),
    ({"sink": 0.0}, TypeError, "sink must be a torch.Tensor, got 0.0"),
    ({"sink": zeros(2)}, ValueError, r"sink must have shape .* = \[2, 4\], got \[2\]"),
    ({"splits": 2.0}, TypeError, "splits must be an integer, got 2.0"),
    ({"splits": 0}, ValueError, "splits must be from 1 to 4096, got 0"),
    ({"splits": 4097}, ValueError, "splits must be from 1 to 4096, got 4097"),
    ({"nvfp4_scale": "1"}, TypeError, "nvfp4_scale must be a number, got '1'"),
    ({"nvfp4_scale": 0}, ValueError, "nvfp4_scale must be positive and finite in float32, got 0"),
    ({"nvfp4_scale": zeros(2)}, ValueError, r"nvfp4_scale must be a 0-d tensor, got shape \[2\]"),
    ({"nvfp4_scale": ints()}, TypeError, "nvfp4_scale .* torch.float32, got torch.int32"),
    ({"nvfp4_scale": 1}, ValueError, "nvfp4_scale needs v's head size .* multiple of 16, got 8"),
)
def test_decode(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.decode(**{"q": Q, "k": KV, "v": KV, **bad})


PACKED = {
    "q": zeros(6, 4, 8),
    **dict.fromkeys("kv", zeros(6, 2, 8)),
    **dict.fromkeys(["q_offsets", "k_offsets"], ints(4)),
    **dict.fromkeys(["max_q", "max_k"], 6),
}


@cases(
    ({"q": Q}, ValueError, r"q must have the 3 dimensions \[tokens, H, D\], got shape \[2, 4, 6"),
    ({"k": PACKED["k"].to_sparse()}, TypeError, "k must be a strided tensor, got torch.sparse_coo"),
    ({"v": zeros(5, 2, 8)}, ValueError, r"v must have k's tokens and heads \[6, 2\], got \[5, 2\]"),
    ({"k": zeros(6, 2, 9)}, ValueError, "k must have q's head size 8, got 9"),
    ({"q_offsets": [0, 6]}, TypeError, r"q_offsets must be a torch.Tensor, got \[0, 6\]"),
    ({"k_offsets": ints(4).long()}, TypeError, "k_offsets .* torch.int32, got torch.int64"),
    ({"k_offsets": ints(4).to("meta")}, ValueError, "k_offsets must be on cpu, .* on meta"),
    ({"q_offsets": ints(0)}, ValueError, r"q_offsets must have shape \[B \+ 1\], got \[0\]"),
    ({"q_offsets": ints(1, 4)}, ValueError, r"q_offsets must have shape .*, got \[1, 4\]"),
    ({"k_offsets": ints(3)}, ValueError, r"k_offsets .* q_offsets.shape = \[4\], got \[3\]"),
    ({"max_q": ints()}, TypeError, "max_q must be an integer, got a torch.Tensor"),
    ({"max_k": -1}, ValueError, "max_k must be at least 0, got -1"),
    ({**dict.fromkeys("kv", zeros(9, 2, 8)), "causal": True}, ValueError, NEEDS_ALIGN),
    ({"max_q": 2, "causal": True}, ValueError, "align must be .* max_q 2 and max_k 6, got None"),
    ({"window": (-1, 0)}, ValueError, r"window must be at least 0, or None .*, got \(-1, 0\)"),
    ({"sink": zeros(1, 4)}, ValueError, r"sink must have shape .* = \[3, 4\], got \[1, 4\]"),
    ({"mask": None}, TypeError, "unexpected keyword argument 'mask'"),
)
def test_varlen(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.varlen(**PACKED | bad)


GRID = {"q": zeros(2, 5, 20, 4, 8), **dict.fromkeys("kv", zeros(2, 5, 20, 2, 8)), "kernel_size": 3}
EXTRAS = dict.fromkeys(["extra_k", "extra_v"], zeros(2, 3, 2, 8))


@cases(
    ({"k": None}, TypeError, "k must be a torch.Tensor, got None"),
    ({"q": zeros(2, 4, 8)}, ValueError, r"q must have .* 1 to 3 grid axes, got \[2, 4, 8\]"),
    ({"q": zeros([1] * 7)}, ValueError, r"q must have .* 1 to 3 grid axes, got \[1, 1, 1, 1, 1, 1"),
    ({"k": zeros(2, 20, 5, 2, 8)}, ValueError, r"k .* q's grid \[5, 20\], got \[2, 20, 5, 2, 8\]"),
    ({"v": zeros(2, 100, 2, 8)}, ValueError, r"v .* q's grid \[5, 20\], got \[2, 100, 2, 8\]"),
    ({"k": GRID["k"].to_sparse()}, TypeError, "k must be a strided tensor, got torch.sparse_coo"),
    ({"k": zeros(2, 5, 20, 3, 8)}, ValueError, "k must have a number of heads that divides q's 4"),
    ({"v": GRID["v"].half()}, TypeError, "v must have q's dtype torch.float32, got torch.float16"),
    ({"scale": math.inf}, ValueError, "scale must be finite in float32, got inf"),
    ({"kernel_size": 3.0}, TypeError, "kernel_size must be an integer, got 3.0"),
    ({"kernel_size": (3, None)}, TypeError, "each of kernel_size must be an integer, got None"),
    ({"kernel_size": [3]}, ValueError, r"kernel_size must be .* the 2 grid axes, got \[3\]"),
    ({"kernel_size": (3, 0)}, ValueError, "kernel_size must be at least 1, got 0 on axis 1"),
    ({"kernel_size": 6}, ValueError, "kernel_size 6 .* needs 6 tokens on axis 0, which has 5"),
    (
        {"kernel_size": (3, 7), "dilation": (1, 4)},
        ValueError,
        "kernel_size 7 with dilation 4 needs 28 tokens on axis 1, which has 20",
    ),
    ({"dilation": -1}, ValueError, "dilation must be from 1 to 1048576, got -1 on axis 0"),
    ({"dilation": (1, 2**20 + 1)}, ValueError, "dilation must be .*, got 1048577 on axis 1"),
    ({"stride": 0}, ValueError, "stride must be from 1 to the kernel_size 3, got 0 on axis 0"),
    ({"stride": (1, 4)}, ValueError, "stride must be from 1 to the kernel_size 3, got 4 on axis 1"),
    ({"causal": (True, 0)}, TypeError, "each of causal must be True or False, got 0"),
    ({"position_bias": 1.0}, TypeError, "position_bias must be a torch.Tensor, got 1.0"),
    ({"position_bias": zeros(4, 3, 3)}, ValueError, r"position_bias .* 5, 5\], got \[4, 3, 3\]"),
    ({"position_bias": zeros(4, 5, 5).half()}, TypeError, "position_bias .*, got torch.float16"),
    (
        {"position_bias": zeros(4, 5, 5), "stride": (1, 2)},
        ValueError,
        r"position_bias needs a stride of 1, got \[1, 2\]",
    ),
    ({**EXTRAS, "extra_v": None}, ValueError, "must be given together, got only extra_k"),
    ({**EXTRAS, "extra_k": 0}, TypeError, "extra_k must be a torch.Tensor, got 0"),
    ({**EXTRAS, "extra_k": zeros(3, 2, 8)}, ValueError, r"extra_k .* 4 dimensions .*\[3, 2, 8\]"),
    ({**EXTRAS, "extra_k": zeros(2, 3, 4, 8)}, ValueError, r"extra_k .*, got \[2, 3, 4, 8\]"),
    ({**EXTRAS, "extra_v": zeros(2, 4, 2, 8)}, ValueError, r"extra_v .* = \[2, 3, 2, 8\], got"),
    ({**EXTRAS, "extra_v": zeros(2, 3, 2, 8).half()}, TypeError, "extra_v .*, got torch.float16"),
)
def test_neighborhood(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.neighborhood(**GRID | bad)


MEMBERS = zeros(2, 6, 3).int()
BLANKS = dict.fromkeys(["blank_k", "blank_v"], zeros(4, 8))


@cases(
    ({"q": None}, TypeError, "q must be a torch.Tensor, got None"),
    ({"k": KV[0]}, ValueError, r"k must have the 4 dimensions .*, got shape \[2, 6, 8\]"),
    ({"members": [0]}, TypeError, r"members must be a torch.Tensor or a MemberPlan, got \[0\]"),
    ({"members": MEMBERS.short()}, TypeError, "members must have dtype .*, got torch.int16"),
    ({"members": MEMBERS[0]}, ValueError, r"members must have shape \[B, Lq, M\] .*, got \[6, 3\]"),
    ({"members": MEMBERS[..., :0]}, ValueError, r"members .* 1 to 1024, got \[2, 6, 0\]"),
    ({"members": zeros(2, 6, 1025).int()}, ValueError, r"members .* 1024, got \[2, 6, 1025\]"),
    ({"members": MEMBERS[:, :5]}, ValueError, r"members .* = \[2, 6, 3\], got \[2, 5, 3\]"),
    ({"members": MEMBERS.to("meta")}, ValueError, "members must be on cpu, .* on meta"),
    ({"bias": 1.0}, TypeError, "bias must be a torch.Tensor, got 1.0"),
    ({"bias": zeros(2, 1, 6, 3)}, ValueError, r"bias .* = \[2, 4, 6, 3\], got \[2, 1, 6, 3\]"),
    ({"bias": zeros(2, 4, 6, 3).half()}, TypeError, "bias must have dtype .*, got torch.float16"),
    ({"mask": zeros(2, 1, 6, 3)}, TypeError, "mask must have dtype torch.bool, got torch.float32"),
    ({"mask": zeros(2, 2, 6, 3).bool()}, ValueError, r"mask .* 1 or H, .*, got \[2, 2, 6, 3\]"),
    ({**BLANKS, "blank_k": None}, ValueError, "must be given together, got only blank_v"),
    ({**BLANKS, "blank_k": zeros(2, 8)}, ValueError, r"blank_k .* = \[4, 8\], got \[2, 8\]"),
    ({**BLANKS, "blank_v": zeros(4, 8).half()}, TypeError, "blank_v .*, got torch.float16"),
)
def test_indexed_neighborhood(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.indexed_neighborhood(**{"q": Q, "k": KV, "v": KV, "members": MEMBERS, **bad})


@cases(
    ({"members": None}, TypeError, "members must be a torch.Tensor, got None"),
    ({"num_keys": 6.0}, TypeError, "num_keys must be an integer, got 6.0"),
    ({"num_keys": -1}, ValueError, "num_keys must be from 0 to 536870912, got -1"),
    ({"num_keys": 7}, ValueError, "the plan of members must have num_keys = Lk = 6, got 7"),
)
def test_plan_members(bad, error, message):
    arguments = {"members": MEMBERS, "num_keys": 6, **bad}
    with pytest.raises(error, match=message):
        attn_mlir.indexed_neighborhood(Q, KV, KV, attn_mlir.plan_members(**arguments))


MAPS = {
    "value": zeros(2, 10, 4, 8),
    "shapes": [(2, 3), (1, 4)],
    "locations": zeros(2, 6, 4, 2, 3, 2),
    "weights": zeros(2, 6, 4, 2, 3),
}
FLAT = {"locations": zeros(2, 6, 4, 5, 2), "weights": zeros(2, 6, 4, 5)}
SHAPES = torch.tensor(MAPS["shapes"])


def samples(*shape):
    """Locations and weights of any size, in no memory."""
    return {"locations": zeros(()).expand(*shape, 2), "weights": zeros(()).expand(shape)}


@cases(
    ({"value": None}, TypeError, "value must be a torch.Tensor, got None"),
    ({"value": zeros(2, 10, 4, 8).double()}, TypeError, "value must have dtype .*float64"),
    ({"value": zeros(2, 10, 32)}, ValueError, r"value must have the 4 dimensions \[B, N, H, C\]"),
    ({"value": zeros(2, 10, 4, 257)}, ValueError, "value must have a head size .* 256, got 257"),
    ({"value": zeros(2, 11, 4, 8)}, ValueError, r"shapes must add up to value's 11 .* with 10"),
    ({"shapes": None}, TypeError, "shapes must be a tensor or a list of pairs .*, got None"),
    ({"shapes": [2, 5]}, TypeError, r"each of shapes must be a pair \(height, width\), got 2"),
    ({"shapes": [(2, 3), (1, 4.0)]}, TypeError, "shapes must be an integer, got 4.0"),
    ({"shapes": [(2, 3), (-1, -4)]}, ValueError, r"shapes must be from 0 to .*\(-1, -4\)"),
    ({"shapes": [(2, 5)]}, ValueError, r"locations .* with L = 1, got \[2, 6, 4, 2, 3, 2\]"),
    ({"shapes": [], **samples(2, 6, 4, 0, 3)}, ValueError, "shapes .* 1 to 64 levels, got 0"),
    ({"shapes": SHAPES[0]}, ValueError, r"shapes must have shape \[L, 2\], got \[2\]"),
    ({"shapes": SHAPES.float()}, TypeError, "shapes must have dtype .*, got torch.float32"),
    ({"shapes": SHAPES.to("meta")}, ValueError, "shapes must be on cpu, .* on meta"),
    ({"level_start": 0}, TypeError, "level_start must be a list of integers, got 0"),
    ({"level_start": [0]}, ValueError, r"level_start must hold .* the 2 levels, got \[0\]"),
    ({"level_start": [0, 7]}, ValueError, r"10 rows, got \(1, 4\) at level_start 7"),
    ({"level_start": zeros(3).int()}, ValueError, r"level_start .* = \[2\], got \[3\]"),
    ({"level_start": zeros(2)}, TypeError, "level_start must have dtype .*, got torch.float32"),
    (FLAT, ValueError, r"locations must have shape \[B, Q, H, L, P, 2\] .*, got \[2, 6, 4, 5, 2"),
    ({"points": [3, 3]}, ValueError, r"with points, locations .*, got \[2, 6, 4, 2, 3, 2\]"),
    ({**FLAT, "points": [3, 3]}, ValueError, r"points must add up to the 5 .*, got \[3, 3\]"),
    ({**FLAT, "points": [6, -1]}, ValueError, r"points must hold .* from 0 .*, got \[6, -1\]"),
    ({**FLAT, "points": [5]}, ValueError, r"points must hold .* the 2 levels, got \[5\]"),
    ({**FLAT, "points": [2, 3.0]}, TypeError, "each of points must be an integer, got 3.0"),
    ({"weights": zeros(2, 6, 4, 3, 2)}, ValueError, r"weights .*, got \[2, 6, 4, 3, 2\]"),
    ({"weights": MAPS["weights"].half()}, TypeError, "weights .*float32, got torch.float16"),
    (samples(2, 6, 3, 2, 3), ValueError, r"locations .* heads \[2, 4\], got \[2, 3\]"),
    (samples(2, 2**26, 4, 2, 4), ValueError, "locations .* 536870911 samples .* 67108864 queries"),
    ({"sampling": "nearest"}, ValueError, "sampling must be 'bilinear' or .*, got 'nearest'"),
)
def test_deformable(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.deformable(**MAPS | bad)


POINTS = {
    "query_pos": zeros(2, 6, 2),
    "key_pos": zeros(2, 5, 2),
    "offsets": zeros(2, 6, 4, 3, 2),
    "logits": zeros(2, 6, 4, 3),
    "values": zeros(2, 5, 4, 8),
    "tau": 1.0,
    "grid": (3, 4),
    "nearest": zeros(2, 12, 4).int(),
}
BAD_GRIDS = (
    ({"grid": 4}, TypeError, r"grid must be a pair \(height, width\), got 4"),
    ({"grid": (3, 4.0)}, TypeError, "side of grid must be an integer, got 4.0"),
    ({"grid": (-3, -4)}, ValueError, r"grid must have positive sides .*, got \(-3, -4\)"),
    ({"grid": (2**15, 2**15)}, ValueError, r"grid .* 536870912 cells, got \(32768, 32768\)"),
)


@cases(
    *BAD_GRIDS,
    ({"logits": None}, TypeError, "logits must be a torch.Tensor, got None"),
    ({"values": zeros(2, 0, 4, 8)}, ValueError, r"values .* one key, got shape \[2, 0, 4, 8\]"),
    ({"values": zeros(2, 5, 3, 8)}, ValueError, r"offsets .* heads \[2, 3\], got \[2, 4\]"),
    ({"offsets": zeros(2, 6, 4, 3)}, ValueError, r"offsets must have shape .*, got \[2, 6, 4, 3\]"),
    ({"logits": zeros(2, 6, 4, 2)}, ValueError, r"logits .* = \[2, 6, 4, 3\], got \[2, 6, 4, 2\]"),
    ({"logits": zeros(2, 6, 4, 3).half()}, TypeError, "logits .*float32, got torch.float16"),
    ({"query_pos": zeros(2, 5, 2)}, ValueError, r"query_pos .* = \[2, 6, 2\], got \[2, 5, 2\]"),
    ({"query_pos": zeros(2, 6, 2).double()}, TypeError, "query_pos .*, got torch.float64"),
    ({"key_pos": zeros(2, 6, 2)}, ValueError, r"key_pos .* = \[2, 5, 2\], got \[2, 6, 2\]"),
    (
        {"key_pos": zeros(2, 3, 2), "nearest": None},
        ValueError,
        r"key_pos .* at least 4, got \[2, 3",
    ),
    ({"key_pos": zeros(2, 5, 2).double(), "nearest": None}, TypeError, "key_pos .*torch.float64"),
    ({"tau": None}, TypeError, "tau must be a number, got None"),
    ({"tau": math.nan}, ValueError, "tau must be finite in float32, got nan"),
    ({"tau": zeros(2)}, ValueError, r"tau must be a 0-d tensor, got shape \[2\]"),
    ({"tau": torch.tensor(1)}, TypeError, "tau must have dtype torch.float32, got torch.int64"),
    ({"nearest": [0]}, TypeError, r"nearest must be a torch.Tensor, got \[0\]"),
    ({"nearest": zeros(2, 12, 4)}, TypeError, "nearest must have dtype .*, got torch.float32"),
    ({"nearest": zeros(2, 16, 4).int()}, ValueError, r"nearest .* = \[2, 12, 4\], got \[2, 16, 4"),
    ({"nearest": POINTS["nearest"].to("meta")}, ValueError, "nearest must be on cpu, .* on meta"),
)
def test_deformable_points(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.deformable_points(**POINTS | bad)


@cases(
    *BAD_GRIDS,
    ({"points": [(0, 0)]}, TypeError, r"points must be a torch.Tensor, got \[\(0, 0\)\]"),
    ({"points": zeros(2, 5, 2).bool()}, TypeError, "points must have dtype .*, got torch.bool"),
    ({"points": zeros(2, 3, 2).int()}, ValueError, r"points .* at least 4, got \[2, 3, 2\]"),
    ({"points": zeros(5, 2).int()}, ValueError, r"points must have shape .*, got \[5, 2\]"),
)
def test_nearest4(bad, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.nearest4(**{"points": zeros(2, 5, 2).int(), "grid": (3, 4), **bad})


def test_drop_in_interfaces():
    *tensors, _, table = POINTS.values()
    with pytest.raises(ValueError, match="Unknown deform backend: 'fast'; it must be one of"):
        affmae.deform_point_attn(*tensors, table, 3, 4, backend="fast")
    with pytest.raises(ValueError, match=r"points must have shape \[..., 2\], got \[5, 3\]"):
        affmae.clamp_to_grid(zeros(5, 3), 3, 4)
    with pytest.raises(TypeError, match="grid_h is another name for H, but got both"):
        affmae.clamp_to_grid(zeros(5, 2), H=3, grid_h=3, W=4)
    with pytest.raises(ValueError, match="d_model must be a multiple of n_heads = 8, got 12"):
        msda.MSDeformAttn(12)
    with pytest.raises(ValueError, match="n_points must be positive, got 0"):
        msda.MSDeformAttn(n_points=0)
    with pytest.raises(
        ValueError, match=r"reference_points must have shape .*, got \[2, 6, 2, 3\]"
    ):
        msda.MSDeformAttn(8, 2)(zeros(2, 6, 8), zeros(2, 6, 2, 3), zeros(2, 10, 8), SHAPES, None)


def test_drop_in_neighborhoods():
    with pytest.raises(ValueError, match=r"query must have .* 3-D grid, got \[2, 5, 20, 4, 8\]"):
        natten.na3d(*GRID.values())
    with pytest.raises(ValueError, match=r"attention_kwargs may only tune .*, got 'seqlens_KV'"):
        natten.na2d(*GRID.values(), attention_kwargs={"seqlens_KV": zeros(2)})
    with pytest.raises(ValueError, match="embed_dim must be a multiple of num_heads = 8, got 12"):
        natten.NeighborhoodAttention1D(12, 8, 3)
    with pytest.raises(ValueError, match=r"x must have shape .* 2-D grid, got \[2, 9, 8\]"):
        natten.NeighborhoodAttention2D(8, 2, 3)(zeros(2, 9, 8))
    with pytest.raises(ValueError, match=r"backend must be one of auto, .*, got 'fast'"):
        affmae.nbhd_attn(Q, KV, KV, MEMBERS, 1.0, backend="fast")
    with pytest.raises(ValueError, match="dim must be a multiple of num_heads = 8, got 12"):
        affmae.ClusterAttention(12, 8)
    layer = affmae.ClusterAttention(8, 2, rel_pos_width=1)
    with pytest.raises(ValueError, match=r"feat must have shape \[B, N, 8\], got \[6, 8\]"):
        layer(zeros(6, 8), MEMBERS, None, MEMBERS, False)
    with pytest.raises(ValueError, match=r"pe_idx .* feat's \[2, 6\], got \[1, 6, 3\]"):
        layer(zeros(2, 6, 8), MEMBERS, None, MEMBERS[:1], False)
    with pytest.raises(ValueError, match=r"pe_idx .* = \[2, 6, 6\], got \[2, 6, 3\]"):
        layer(zeros(2, 6, 8), MEMBERS, None, MEMBERS, True)


def test_a_good_call_excuses_no_bad_one_that_looks_like_it():
    attn_mlir.dense(Q, KV, KV, window=(numpy.int64(1), 0), scale=numpy.float32(1))
    with pytest.raises(ValueError, match="window"):
        attn_mlir.dense(Q, KV, KV, window=(-1, 0), scale=1.0)
    with pytest.raises(TypeError, match="k must have q's dtype"):
        attn_mlir.dense(Q, KV.int(), KV, window=(1, 0), scale=1.0)


@each_call(*(name for name in CALLS if not name.startswith(("noise", "nearest4"))))
def test_each_tensor_must_be_on_the_device_of_the_others(op, make):
    arguments = make("cpu")
    for stray in tensors_in(arguments):
        moved = tree_map_only(
            torch.Tensor, lambda x, s=stray: x.to("meta") if x is s else x, arguments
        )
        with pytest.raises(ValueError, match=r"must be on .*(cpu.*meta|meta.*cpu)"):
            op(**moved)


@pytest.mark.gpu
def test_tensors_on_two_devices():
    q, kv = Q.cuda(), KV.cuda()
    with pytest.raises(ValueError, match="k must be on q's device cuda:0, got cpu"):
        attn_mlir.dense(q, KV, kv)
    with pytest.raises(ValueError, match=r"threshold must be on cuda:0, .* on cpu"):
        attn_mlir.skip_list(q, kv, kv, threshold=zeros(()))
    with pytest.raises(ValueError, match=r"seed must be on cuda:0, .* on cpu"):
        attn_mlir.gumbel(q, kv, kv, seed=torch.tensor(0))
