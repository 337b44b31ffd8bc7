"""Deformable DETR's interface to `deformable`: the function, the layer and a whole model."""

import copy

import pytest
import torch
from torch.nn.functional import linear

import sampling_reference
from attn_mlir.compat.msda import MSDeformAttn, MSDeformAttnFunction
from calls import Recorder
from checks import assert_close
from gradients import GRADIENT_BOUND
from inputs import FP32, coin_flips, normal
from reference import exact
from sampling_checks import DEFORMABLE, emulated_once
from sampling_inputs import PYRAMID, maps, with_tensors

pytestmark = emulated_once


@pytest.mark.parametrize(("batch", "step"), [(1, 64), (3, 2)])
def test_the_function_takes_any_batch_and_step(device, batch, step):
    def op(value, shapes, locations, weights, level_start):
        out = MSDeformAttnFunction.apply(value, shapes, level_start, locations, weights, step)
        assert out.shape == (batch, 19, 3 * 32)
        return out.view(batch, 19, 3, 32)

    DEFORMABLE._replace(op=op).check(with_tensors(maps(device, FP32, batch=batch)))


def layer_definition(parameters, query, anchors, features, padding):
    """Two heads, three levels and four points, under the names that checkpoints use."""

    def project(name, x, *shape):
        out = linear(x, parameters[f"{name}.weight"], parameters[f"{name}.bias"])
        return out.unflatten(2, shape)

    shapes = PYRAMID[:3]
    value = project("value_proj", features, 2, 32) * ~padding[:, :, None, None]
    weights = project("attention_weights", query, 2, 12).softmax(-1).unflatten(-1, (3, 4))
    offsets = project("sampling_offsets", query, 2, 3, 4, 2)
    centre, box = anchors[:, :, None, :, None].split([2, anchors.shape[-1] - 2], -1)
    pixel = torch.tensor([[(1 / w, 1 / h)] for h, w in shapes], dtype=torch.float64)
    locations = centre + offsets * (box / 2 / 4 if box.numel() else pixel)
    out = sampling_reference.deformable(value, shapes, locations, weights)
    return project("output_proj", out.flatten(2), 64)


@pytest.mark.parametrize("coordinates", [2, 4], ids=["points", "boxes"])
def test_the_layer(device, coordinates):
    sizes = {"sampling_offsets": 48, "attention_weights": 24, "value_proj": 64, "output_proj": 64}
    checkpoint = {f"{name}.weight": torch.randn(size, 64) / 8 for name, size in sizes.items()}
    checkpoint |= {f"{name}.bias": torch.randn(size) for name, size in sizes.items()}
    layer = MSDeformAttn(d_model=64, n_levels=3, n_heads=2, n_points=4).to(device)
    layer.load_state_dict(checkpoint)

    levels = with_tensors(maps(device))
    query, features, dout = (normal(device, FP32, 2, length, 64) for length in (11, 164, 11))
    anchors, padding = torch.rand(2, 11, 3, coordinates).to(device), coin_flips(device, 2, 164)
    inputs = [x.requires_grad_() for x in (query, anchors, features)]
    out = layer(*inputs, levels["shapes"], levels["level_start"], padding)
    grads = torch.autograd.grad(out, [*inputs, *layer.parameters()], dout)

    inputs = [exact(x).requires_grad_() for x in inputs]
    parameters = {name: exact(x).requires_grad_() for name, x in layer.named_parameters()}
    expected = layer_definition(parameters, *inputs, padding.cpu())
    assert_close(out, expected.detach())
    wanted = torch.autograd.grad(expected, [*inputs, *parameters.values()], exact(dout))
    for grad, wanted_grad in zip(grads, wanted, strict=True):
        assert_close(grad, wanted_grad, GRADIENT_BOUND[FP32])


@pytest.fixture(scope="module")
def detector():
    transformers = pytest.importorskip("transformers")
    for name in ("scipy", "PIL"):
        pytest.importorskip(name, reason=f"the loss of Deformable DETR needs {name}")
    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=8,
        hidden_sizes=[8, 8, 16, 16],
        depths=[1, 1, 1, 1],
        layer_type="basic",
        out_features=["stage2", "stage3", "stage4"],
    )
    stacks = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    config = transformers.DeformableDetrConfig(
        backbone_config=backbone,
        d_model=64,
        num_queries=12,
        num_labels=3,
        dropout=0.0,
        auxiliary_loss=True,
        with_box_refine=True,
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in stacks.items()},
    )
    model = transformers.DeformableDetrForObjectDetection(config)
    # A new model samples at the centres of pixels, where gradients jump, and its zero weights
    # stop others.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return model


class OurAttention(torch.nn.Module):
    def forward(self, value, shapes, _, level_start, locations, weights, step):
        return MSDeformAttnFunction.apply(value, shapes, level_start, locations, weights, step)


def test_deformable_detr_has_the_same_loss_and_gradients(device, detector, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    theirs, ours = (copy.deepcopy(detector).to(device) for _ in range(2))
    for module in list(ours.modules()):
        if hasattr(module, "sampling_offsets"):
            module.attn = OurAttention()

    images = normal(device, FP32, 2, 3, 72, 104)
    mask = torch.ones(2, 72, 104, dtype=torch.int64, device=device)
    mask[1, :, 80:] = 0
    labels = [
        {
            "class_labels": torch.randint(3, (count,)).to(device),
            "boxes": (0.2 + 0.4 * torch.rand(count, 4)).to(device),
        }
        for count in (3, 1)
    ]

    def step(model):
        with Recorder() as recorder:
            loss = model(images, mask, labels=labels).loss
            loss.backward()
        grads = {name: x.grad for name, x in model.named_parameters() if x.grad is not None}
        return loss.item(), grads, [call.op.name() for call in recorder.calls]

    expected_loss, expected, their_calls = step(theirs)
    loss, grads, calls = step(ours)
    assert their_calls == []
    assert calls == 4 * ["attn_mlir::deformable"] + 4 * ["attn_mlir::deformable_backward"]
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    assert grads.keys() == expected.keys()
    for name, grad in grads.items():
        # A softmax ignores the bias of its keys, whose gradient is then rounding alone.
        if not name.endswith("k_proj.bias"):
            error = (grad - expected[name]).norm() / expected[name].norm()
            assert error <= GRADIENT_BOUND[FP32], name
