"""SkipListAttention, against the op called step by step."""

import copy
import io
import math

import pytest
import torch

import attn_mlir
import reference
from attn_mlir import SkipListAttention
from calls import Recorder, assert_same, each_device
from checks import SAFE_MARGIN, assert_close
from inputs import BF16, patchy_qkv, qkv

STEPS = 10


def steps(device, count=STEPS, length=640):
    """Inputs whose faint tiles differ from step to step, so that every list matters."""
    return [patchy_qkv(device, BF16, length, batch=1, dim=64) for _ in range(count)]


def by_hand(inputs, threshold=-10.0, refresh_every=None):
    outs, lists = [], None
    for step, tokens in enumerate(inputs):
        if refresh_every and step % refresh_every == 0:
            lists = None
        out, lists = attn_mlir.skip_list(
            *tokens, lists, threshold=threshold, descending=step % 2 == 1
        )
        outs.append(out)
    return outs


@pytest.mark.parametrize("refresh_every", [None, 3])
@each_device
def test_each_call_reads_the_list_of_the_last(device, refresh_every):
    inputs, layer = steps(device), SkipListAttention(refresh_every=refresh_every)
    outs = [layer(*tokens) for tokens in inputs]
    assert_same(outs, by_hand(inputs, refresh_every=refresh_every))
    assert_close(outs[0], reference.dense(*inputs[0]).out)
    assert not torch.equal(outs[2], by_hand(inputs[2:3])[0])


@pytest.mark.parametrize("refresh_every", [None, 3])
@each_device
def test_compiled_steps_are_the_eager_ones(device, refresh_every):
    inputs, layer = steps(device), SkipListAttention(refresh_every=refresh_every)
    mode = "reduce-overhead" if device == "cuda" else None
    compiled = torch.compile(layer, fullgraph=True, mode=mode)
    for _ in range(2):
        outs = [compiled(*tokens).clone() for tokens in inputs]
        assert_same(outs, by_hand(inputs, refresh_every=refresh_every))
        layer.reset()


@pytest.mark.gpu
@pytest.mark.parametrize("refresh_every", [None, 3])
def test_a_replayed_graph_advances_the_lists(refresh_every):
    inputs, layer = steps("cuda"), SkipListAttention(refresh_every=refresh_every)
    held = [x.clone() for x in inputs[0]]
    layer(*held)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = layer(*held)

    def replay(tokens):
        torch._foreach_copy_(held, tokens)
        graph.replay()
        return out.clone()

    for threshold in -10.0, -40.0:
        layer.threshold = threshold
        layer.reset()
        assert_same(list(map(replay, inputs)), by_hand(inputs, threshold, refresh_every))


@pytest.mark.gpu
def test_a_first_call_is_not_captured():
    [tokens] = steps("cuda", 1)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        tokens[0].add_(1)
        with pytest.raises(RuntimeError, match="before a CUDA graph captures it"):
            SkipListAttention()(*tokens)


def test_branches_stay_apart():
    inputs = {branch: steps("cpu", 3) for branch in ("cond", "uncond")}
    layer = SkipListAttention()
    outs = [[layer(*inputs[branch][n], branch) for branch in inputs] for n in range(3)]
    assert_same(outs, list(map(list, zip(*map(by_hand, inputs.values()), strict=True))))

    layer.reset("cond")
    assert layer.sparsity("cond") == 0 < layer.sparsity("uncond") == layer.sparsity()
    with pytest.raises(ValueError, match=r"one of \['cond', 'uncond'\], got 'other'"):
        layer.sparsity("other")


def test_a_new_shape_starts_anew():
    first, second, layer = steps("cpu", 1), steps("cpu", 2, length=600), SkipListAttention()
    layer(*first[0])
    assert_same([layer(*tokens) for tokens in second], by_hand(second))


@pytest.mark.parametrize(
    ("batch", "heads", "queries", "keys"),
    [(0, 2, 5, 7), (2, 0, 5, 7), (2, 2, 0, 7), (2, 2, 130, 0), (2, 2, 0, 0)],
    ids=str,
)
def test_empty_axes(device, batch, heads, queries, keys):
    q, k, v = qkv(device, BF16, queries, keys, batch=batch, heads=heads, key_heads=2, dim=64)
    layer = SkipListAttention(refresh_every=2)
    for _ in range(3):
        assert_close(layer(q, k, v), reference.dense(q, k, v).out)
    assert layer.sparsity() == 0


def test_autocast(device):
    """q and k come from a norm layer."""
    inputs, layer = steps(device, 3), SkipListAttention()
    with torch.autocast(device, BF16):
        outs = [layer(q.float(), k.float(), v) for q, k, v in inputs]
    assert_same(outs, by_hand(inputs))
    lists = None
    for step, (out, tokens) in enumerate(zip(outs, inputs, strict=True)):
        expected = reference.skip_list(*tokens, lists, descending=step % 2 == 1)
        assert expected.margin > SAFE_MARGIN, "these inputs leave a vote to rounding"
        assert_close(out, expected.out)
        lists = expected.write_list


def test_the_state_is_no_buffer():
    layer = SkipListAttention()
    layer(*steps("cpu", 1)[0])
    assert list(layer.buffers()) == []
    assert layer.state_dict() == {}


def test_sparsity_and_the_picture_show_the_list():
    pytest.importorskip("PIL")
    [tokens], layer = steps("cpu", 1), SkipListAttention()
    layer(*tokens)
    _, lists = attn_mlir.skip_list(*tokens)
    named = torch.zeros(2, 5, 5, dtype=torch.bool)
    for row, (count, *bounds) in zip(named.view(10, 5), lists.view(10, 7).tolist(), strict=True):
        for first, end in zip(bounds[:count:2], bounds[1:count:2], strict=True):
            row[first:end] = True
    assert layer.sparsity() == pytest.approx(1 - named.float().mean().item())
    assert 0.1 < layer.sparsity() < 0.6

    picture, zoom, gap = layer.plot(), 26, 8
    for head, i, j in torch.ones_like(named).nonzero().tolist():
        red, _, _ = picture.getpixel((gap + head * (5 * zoom + gap) + j * zoom, gap + i * zoom))
        assert (red < 128) == named[head, i, j]


@pytest.mark.parametrize("max_error", [0.01, 0.1])
@each_device
def test_calibration_meets_the_error(device, max_error):
    """Scores fall off with distance, so the error rises with the threshold."""
    q, k, v = steps(device, 1, length=1280)[0]
    angles = torch.arange(1280, device=device) / 500
    q[..., 2:] = 0
    q[..., :2] = k[..., :2] = 12 * torch.stack([angles.cos(), angles.sin()], -1)
    exact = reference.dense(q, k, v).out

    def settled_error(layer):
        *_, out = (layer(q, k, v) for _ in range(6))
        return (reference.exact(out) - exact).norm() / exact.norm()

    layer = SkipListAttention()
    threshold = layer.calibrate(q, k, v, max_error)
    assert threshold == layer.threshold < 0
    assert settled_error(layer) <= max_error < settled_error(SkipListAttention(threshold + 1))
    assert layer.sparsity() > 0.2


def test_a_copy_goes_on_from_the_same_step():
    inputs, layer = steps("cpu", 3), SkipListAttention(-9.0)
    layer(*inputs[0])
    torch.save(layer, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for twin in copy.deepcopy(layer), loaded, layer:
        assert_same([twin(*tokens) for tokens in inputs[1:]], by_hand(inputs, -9.0)[1:])


def test_gradients_use_the_list_of_their_own_step():
    inputs, layer = steps("cpu", 3), SkipListAttention()
    q = inputs[1][0].requires_grad_()
    outs = [layer(*tokens) for tokens in inputs]
    assert_same(*(torch.autograd.grad(each[1].sum(), q) for each in (outs, by_hand(inputs))))


def test_checkpointing_is_refused():
    q, k, v = steps("cpu", 1)[0]
    run = torch.utils.checkpoint.checkpoint
    out = run(SkipListAttention(), q.requires_grad_(), k, v, use_reentrant=False)
    with pytest.raises(RuntimeError, match="cannot run again during backward"):
        out.sum().backward()


def stretched(x, tiles):
    """It takes no memory."""
    return x[:, :, :1].expand(-1, -1, 128 * tiles, -1)


REFUSALS = {
    "dtype": (lambda f, q, k, v: f(q, k, v.float()), TypeError, "v must have q's dtype"),
    "lengths": (lambda f, q, k, v: f(q, k[:, :, :5], v), ValueError, "v must have k's"),
    "lengths_of_huge_lists": (
        lambda f, q, k, v: f(stretched(q, 2**22), stretched(k, 32_000), v),
        ValueError,
        "v must have k's",
    ),
    "tiles": (
        lambda f, q, k, v: f(q, stretched(k, 40_000), stretched(v, 40_000)),
        ValueError,
        "k must have at most 32765 tiles, got 40000",
    ),
    "scale": (lambda f, *x: f(*x, scale=math.inf), ValueError, "scale must be finite"),
    "must_keep": (lambda f, *x: f(*x, must_keep=[(5, 1)]), ValueError, "each range of must_keep"),
    "branch": (lambda f, *x: f(*x, 0.5), TypeError, "branch must be a string"),
    "threshold": (lambda f, *_: setattr(f, "threshold", math.nan), ValueError, "must be a number"),
    "refresh_0": (lambda f, *_: setattr(f, "refresh_every", 0), ValueError, "must be positive"),
    "refresh_float": (lambda f, *_: setattr(f, "refresh_every", 2.0), TypeError, "an integer"),
    "calibrate": (lambda f, *x: f.calibrate(*x, 0.1, must_keep=[1]), TypeError, "must be a pair"),
}


@pytest.mark.parametrize("calls", [0, 1, 2], ids=["first", "listed", "refreshing"])
@pytest.mark.parametrize(("misuse", "error", "message"), REFUSALS.values(), ids=REFUSALS)
def test_a_refused_call_loses_nothing(misuse, error, message, calls):
    inputs, layer = steps("cpu", calls + 1), SkipListAttention(refresh_every=2)
    for tokens in inputs[:-1]:
        layer(*tokens)
    before = repr(layer), layer.sparsity()
    with pytest.raises(error, match=message):
        misuse(layer, *inputs[-1])
    assert (repr(layer), layer.sparsity()) == before
    assert_same(layer(*inputs[-1]), by_hand(inputs, refresh_every=2)[-1])


def test_calibration_refuses_too_many_tiles_at_once():
    q, k, _ = steps("cpu", 1)[0]
    with Recorder() as recorder, pytest.raises(ValueError, match="at most 32765 tiles, got 40000"):
        SkipListAttention().calibrate(q, *[stretched(k, 40_000)] * 2, 0.1)
    assert recorder.calls == []
