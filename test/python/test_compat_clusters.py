"""AFFMAE's interface to `indexed_neighborhood`, and its layer, against the reference."""

import pytest
import torch
from torch.nn.functional import linear

import attn_mlir
import neighborhood_reference
from attn_mlir.compat import affmae
from calls import each_device
from checks import assert_close, assert_same_bits
from gradients import GRADIENT_BOUND
from inputs import BF16, FP32, coin_flips, normal
from neighborhood_inputs import clustered, listed
from reference import exact

pytestmark = each_device

REACH, TOKENS = 6, 21


def test_both_functions_take_the_original_order(device):
    arguments = listed(device)
    q, k, v, members, bias, mask, *blanks = arguments.values()
    out = affmae.nbhd_attn(q, k, v, members, 0.3, bias, mask, *blanks, "flash_nbhd_attn")
    assert_close(out, neighborhood_reference.indexed_neighborhood(**arguments, scale=0.3).out)

    apply = affmae.FlashNeighborhoodAttentionFunction.apply
    assert_same_bits(apply(q, k, v, members, bias, mask, *blanks, 0.3), out)
    assert_same_bits(apply(q, k, v, members, bias, mask.int(), *blanks, 0.3, False), out)


def test_an_empty_tensor_is_an_absent_option(device):
    arguments, nothing = listed(device, options=()), torch.tensor([], device=device)
    out = affmae.nbhd_attn(*arguments.values(), 0.3, *[nothing] * 4)
    assert_close(out, neighborhood_reference.indexed_neighborhood(**arguments, scale=0.3).out)


def layer_inputs(device, members):
    """Those of the layer but for the last, and the members' offsets (dx, dy)."""
    positions = torch.randint(REACH + 1, (2, TOKENS, 2))
    offsets = positions[torch.arange(2)[:, None, None], members] - positions[:, :, None]
    pe_idx = (offsets + REACH) @ torch.tensor([1, 2 * REACH + 1])
    mask = coin_flips("cpu", *members.shape).long()
    feat = normal("cpu", FP32, 2, TOKENS, 64)
    return [x.to(device) for x in (feat, members, mask, pe_idx)], offsets


def exact_layer(state, feat, members, mask, offsets):
    def project(name, x):
        return linear(x, state[f"{name}.weight"], state[f"{name}.bias"])

    dx, dy = offsets.double().unbind(3)
    r = (dx**2 + dy**2).sqrt()
    features = torch.stack([dx, dy, r, dy / r, dx / r], 3).nan_to_num(0)
    k, v = project("kv", exact(feat)).view(2, TOKENS, 2, 2, 32).permute(3, 0, 2, 1, 4)
    out, _ = neighborhood_reference.indexed_neighborhood(
        project("q", exact(feat)).view(2, TOKENS, 2, 32).transpose(1, 2),
        k,
        v,
        members,
        bias=project("pos_embed", features).permute(0, 3, 1, 2),
        mask=None if mask is None else mask[:, None] == 1,
        blank_k=state["blank_k"].view(2, 32),
        blank_v=state["blank_v"].view(2, 32),
    )
    return project("proj", out.transpose(1, 2).flatten(2))


@pytest.mark.parametrize("is_global", [False, True], ids=["local", "global"])
def test_the_layer_and_its_gradients(device, is_global):
    layer = affmae.ClusterAttention(64, 2, rel_pos_width=REACH).to(device)
    members = clustered(2, TOKENS, TOKENS, 16) % TOKENS
    if is_global:
        members = torch.arange(TOKENS).repeat(2, TOKENS, 1)
    (feat, member_idx, mask, pe_idx), offsets = layer_inputs(device, members)
    out = layer(feat, member_idx.flip(2) if is_global else member_idx, mask, pe_idx, is_global)
    dout = torch.randn_like(out)
    out.backward(dout)

    state = {name: exact(x).requires_grad_() for name, x in layer.state_dict().items()}
    expected = exact_layer(state, feat, members, None if is_global else mask, offsets)
    expected.backward(exact(dout))
    assert_close(out, expected)
    for name, parameter in layer.named_parameters():
        assert_close(parameter.grad, state[name].grad, GRADIENT_BOUND[FP32])


def test_the_layer_compiles_under_autocast_and_takes_a_plan(device):
    layer = affmae.ClusterAttention(64, 2, rel_pos_width=REACH).to(device)
    members = clustered(2, TOKENS, TOKENS, 16) % TOKENS
    (feat, member_idx, mask, pe_idx), offsets = layer_inputs(device, members)
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    with torch.autocast(device, BF16), torch.no_grad():
        out = layer(feat, attn_mlir.plan_members(member_idx, TOKENS), mask, pe_idx, False)
        assert_same_bits(compiled(feat, member_idx, mask, pe_idx, False), out)
    state = {name: exact(x) for name, x in layer.state_dict().items()}
    # The four Linears round too.
    assert_close(out, exact_layer(state, feat, members, mask, offsets), GRADIENT_BOUND[BF16])


def test_a_checkpoint_with_the_tables_loads(device):
    def model():
        return torch.nn.ModuleDict({"attn": affmae.ClusterAttention(8, 2)}).to(device)

    saved, loaded = model(), model()
    linears = [f"{x}.{y}" for x in ("q", "kv", "pos_embed", "proj") for y in ("weight", "bias")]
    assert list(saved.attn.state_dict()) == ["blank_k", "blank_v", *linears]
    assert [x.inp for x in list(saved.attn.children())[:4]] == ["attn", "attn", "norm", "norm"]
    tables = {f"attn.pre_table_fp{bits}": torch.zeros(511**2, 5) for bits in (16, 32)}
    checkpoint = saved.state_dict() | tables
    loaded.load_state_dict(checkpoint)
    torch.testing.assert_close(loaded.state_dict(), saved.state_dict(), atol=0, rtol=0)
    assert tables.keys() <= checkpoint.keys()
