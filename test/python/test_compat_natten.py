"""NATTEN's interface to `neighborhood` and `merge`, against their references."""

import pytest
import torch
from torch.nn.functional import linear

import attn_mlir
import neighborhood_reference
import reference
from attn_mlir.compat import natten
from calls import each_device
from checks import assert_attention, assert_close, assert_same_bits
from gradients import GRADIENT_BOUND
from inputs import BF16, FP32, normal
from neighborhood_inputs import on_grid

pytestmark = each_device


def test_arguments_in_the_original_order(device):
    window = {"kernel_size": (3, 4), "stride": (1, 2), "dilation": (2, 1), "causal": (True, False)}
    arguments = on_grid(device, BF16, (7, 9), extra=2, **window) | {"scale": 0.3}
    q, k, v, *_, extra_k, extra_v, scale = arguments.values()
    heads_first = q.movedim(3, 1).contiguous().movedim(1, 3)
    tuning = [{"backend": "cutlass-fmha"}, "hopper-fna", *[(8, 8)] * 5, True, False, "coop", True]

    results = natten.na2d(
        heads_first, k, v, *window.values(), scale, extra_k, extra_v, *tuning, True
    )
    assert_attention(*results, neighborhood_reference.neighborhood(**arguments))
    assert all(result.is_contiguous() for result in results)


def test_none_and_a_scale_of_zero_mean_the_defaults(device):
    q, k, v = normal(device, FP32, 3, 1, 9, 2, 8)
    out = natten.na1d(q, k, v, 4, stride=None, dilation=None, is_causal=None, scale=0.0)
    assert_close(out, neighborhood_reference.neighborhood(q, k, v, 4).out)

    compiled = torch.compile(natten.na1d, fullgraph=True, backend="aot_eager")
    assert_same_bits(compiled(q, k, v, kernel_size=4), out)


def test_merge_attentions(device):
    outs, lses = list(normal(device, BF16, 2, 1, 9, 2, 64)), list(normal(device, BF16, 2, 1, 9, 2))
    results = natten.merge_attentions(outs, lses, torch_compile=False, use_autograd_fix=False)
    assert_attention(*results, reference.merge(outs, lses))


def test_a_layer_and_its_gradients(device):
    """It loads a checkpoint that has a position bias."""
    shapes = {"rpb": (2, 3, 5, 3), "qkv.weight": (48, 16), "qkv.bias": (48,)}
    shapes |= {"proj.weight": (16, 16), "proj.bias": (16,)}
    state = {name: normal("cpu", FP32, *shape) / 4 for name, shape in shapes.items()}
    window = {"kernel_size": (2, 3, 2), "dilation": (1, 1, 2)}
    layer = natten.NeighborhoodAttention3D(16, 2, **window, qk_scale=0.5, rel_pos_bias=True)
    layer.to(device).load_state_dict(state)
    x, dout = normal(device, FP32, 2, 2, 3, 4, 5, 16)
    out = layer(x)
    out.backward(dout)

    wide = {name: tensor.double().requires_grad_() for name, tensor in state.items()}
    packed = linear(reference.exact(x), wide["qkv.weight"], wide["qkv.bias"])
    q, k, v = (part.unflatten(-1, (2, 8)) for part in packed.chunk(3, -1))
    mixed, _ = neighborhood_reference.neighborhood(
        q, k, v, **window, position_bias=wide["rpb"], scale=0.5
    )
    expected = linear(mixed.flatten(-2), wide["proj.weight"], wide["proj.bias"])
    expected.backward(reference.exact(dout))
    assert_close(out, expected)
    for name, parameter in layer.named_parameters():
        assert_close(parameter.grad, wide[name].grad, GRADIENT_BOUND[FP32])


def test_a_layer_has_no_bias_unless_asked_and_drops_out_in_training(device):
    layer = natten.NeighborhoodAttention1D(16, 2, 4, qkv_bias=False, proj_drop=0.5).to(device)
    assert list(layer.state_dict()) == ["qkv.weight", "proj.weight", "proj.bias"]
    x = normal(device, FP32, 1, 9, 16)
    with torch.no_grad():
        dropped, whole = layer(x), layer.eval()(x)
        q, k, v = layer.qkv(x).view(1, 9, 3, 2, 8).unbind(2)
        assert_same_bits(whole, layer.proj(attn_mlir.neighborhood(q, k, v, 4).flatten(2)))
    assert (dropped == 0).float().mean().item() == pytest.approx(0.5, abs=0.2)
    assert_same_bits(dropped, torch.where(dropped == 0, dropped, 2 * whole))
