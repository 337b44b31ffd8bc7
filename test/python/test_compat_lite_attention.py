"""LiteAttention's function and layer."""

import pytest
import torch

import attn_mlir
import reference
from attn_mlir.compat.lite_attention import LiteAttention, flash_attn_func
from calls import assert_same, each_device
from checks import assert_close
from inputs import BF16, each_causality, patchy_qkv, qkv, uniform_list


def heads_last(tensors):
    return [x.transpose(1, 2) for x in tensors]


def patchy(device="cpu"):
    return patchy_qkv(device, BF16, 640, dim=64)


@pytest.mark.parametrize("length", [128, 256, 500, 512, 1024])
@pytest.mark.parametrize("phase", [False, True], ids=["down", "up"])
@each_causality
@each_device
def test_the_full_list_gives_dense_attention(device, causal, phase, length):
    q, k, v = qkv(device, BF16, length)
    lists = {"attn_read_list": uniform_list(q, k), "attn_write_list": uniform_list(q, k, [0])}
    out = flash_attn_func(*heads_last([q, k, v]), causal=causal, **lists, phase=phase)
    expected = reference.dense(q, k, v, causal=causal).out
    assert out.is_contiguous()
    assert_close(out.transpose(1, 2), expected)
    assert (reference.exact(out.transpose(1, 2)) - expected).abs().max() <= 0.01
    assert (lists["attn_write_list"][..., 0] >= 2).all()


@pytest.mark.parametrize("phase", [False, True], ids=["down", "up"])
@each_device
def test_the_write_list_is_filled_in_place(device, phase):
    q, k, v = patchy(device)
    write = torch.full((3, 2, 5, 7), 77, dtype=torch.int16, device=device)
    out, lse = flash_attn_func(
        *heads_last([q, k, v]),
        attn_read_list=uniform_list(q, k, [2, 4, -1]),
        attn_write_list=write,
        attn_must_do_list=torch.tensor([2, 2, 3]),
        thr=-10.0,
        phase=phase,
        return_softmax_lse=True,
    )
    expected = reference.skip_list(q, k, v, None, descending=not phase, must_keep=[(256, 384)])
    assert expected.dropped
    assert torch.equal(write[:2].cpu(), expected.write_list)
    assert (write[2] == 77).all()
    assert_close(out.transpose(1, 2), expected.out)
    torch.testing.assert_close(reference.exact(lse), expected.lse, atol=4e-3, rtol=0)


@each_device
def test_the_layer_walks_as_ours_does(device):
    theirs, ours = LiteAttention(), attn_mlir.SkipListAttention()
    for _ in range(3):
        tokens = patchy(device)
        found = theirs(*heads_last(tokens), must_do_list=[130, 140])
        assert_same(found, ours(*tokens, must_keep=[(130, 140)]).transpose(1, 2).contiguous())

    theirs.enable_skip_optimization(False)
    assert_close(theirs(*heads_last(tokens)).transpose(1, 2), reference.dense(*tokens).out)
    theirs.reset_skip_state()
    assert theirs.read_list is None


def test_must_skip_shapes_the_first_list():
    q, k, v = qkv("cpu", BF16, 500, dim=64)
    out = LiteAttention()(*heads_last([q, k, v]), must_skip_list=[128, 384])
    keys = torch.arange(500)
    expected = reference.dense(q, k, v, mask=(keys < 128) | (keys >= 384)).out
    assert_close(out.transpose(1, 2), expected)


@pytest.mark.parametrize(
    "option",
    [{"softcap": 5.0}, {"window_size": (4, 0)}, {"use_int8": True}, {"qv": torch.ones(1)}],
    ids=lambda option: next(iter(option)),
)
def test_what_would_change_the_result_is_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} is not supported"):
        flash_attn_func(*heads_last(patchy()), **option)


def test_errors():
    tokens = heads_last(patchy())
    with pytest.raises(ValueError, match=r"attn_read_list must have shape .* = \[2, 2, 5, 7\]"):
        flash_attn_func(*tokens, attn_read_list=torch.zeros(2, 2, 5, 6, dtype=torch.int16))
    with pytest.raises(ValueError, match="threshold must be negative"):
        LiteAttention().set_threshold(1.0)
    with pytest.raises(ValueError, match="a start and an end for each range"):
        LiteAttention()(*tokens, must_do_list=[0, 5, 9])


@pytest.mark.parametrize("options", [{}, {"must_skip_list": [0, 128]}], ids=["all", "must_skip"])
def test_a_refused_call_leaves_the_list_alone(options):
    (q, k, v), layer = heads_last(patchy()), LiteAttention()
    layer(q, k, v)
    before, long = layer.read_list.clone(), k[:, :1].expand(-1, 128 * 40_000, -1, -1)
    with pytest.raises(ValueError, match="k must have at most 32765 tiles, got 40000"):
        layer(q, long, long, **options)
    with pytest.raises(TypeError, match="v must have q's dtype"):
        layer(q, k, v.float(), **options)
    assert_same(layer.read_list, before)
