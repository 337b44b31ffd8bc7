"""An elementwise op after each form of attention, which --attn-fuse makes its output region."""

import pytest
import torch

import attn_mlir
import reference
from checks import assert_close
from inputs import BF16, FP32, normal, qkv
from neighborhood_reference import neighborhood

MODULE = """
!q = tensor<1x2x{queries}x64xbf16>
!k = tensor<1x2x150x64xbf16>
!wide = tensor<1x2x{queries}x64xf32>
#all = affine_map<(b, h, i, d) -> (b, h, i, d)>
func.func @gated(%q: !q, %k: !k, %v: !k, %gate: tensor<2x{queries}xf32>, %starts: tensor<3xi32>)
    -> (!q, !wide) {{
  %c3 = arith.constant 3 : index
  %c10 = arith.constant 10 : index
  %c15 = arith.constant 15 : index
  %empty = tensor.empty() : !q
  %emptyWide = tensor.empty() : !wide
  %out = attn.{op} ins(%q, %k, %v : !q, !k, !k) {options} outs(%empty : !q) -> !q
  %both:2 = linalg.generic {{
      indexing_maps = [#all, affine_map<(b, h, i, d) -> (h, i)>, #all, #all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}}
      ins(%out, %gate : !q, tensor<2x{queries}xf32>) outs(%empty, %emptyWide : !q, !wide) {{
  ^bb0(%o: bf16, %g: f32, %unused: bf16, %unusedWide: f32):
    %d = linalg.index 3 : index
    %channel = arith.index_cast %d : index to i32
    %factor = arith.sitofp %channel : i32 to f32
    %x = arith.extf %o : bf16 to f32
    %gated = arith.mulf %x, %g : f32
    %narrow = arith.truncf %gated : f32 to bf16
    %scaled = arith.mulf %x, %factor : f32
    linalg.yield %narrow, %scaled : bf16, f32
  }} -> (!q, !wide)
  return %both#0, %both#1 : !q, !wide
}}"""


def packed(q, k, v):
    parts = (slice(0, 20), slice(20, 150))
    return torch.cat([reference.dense(*(x[:, :, p] for x in (q, k, v))).out for p in parts], 2)


def on_grid(q, k, v):
    tokens = (x.transpose(1, 2).unflatten(1, (10, 15)) for x in (q, k, v))
    return neighborhood(*tokens, 5).out.flatten(1, 2).transpose(1, 2)


FORMS = {
    "dense": (150, "causal", lambda *x: reference.dense(*x, causal=True).out),
    "varlen": (150, "offsets(%starts, %starts : tensor<3xi32>, tensor<3xi32>)", packed),
    "neighborhood": (150, "grid(%c10, %c15) kernel [5, 5]", on_grid),
    "decode": (
        3,
        "splits(%c3)",
        lambda *x: reference.dense(*x, causal=True, align="bottom_right").out,
    ),
}


@pytest.mark.parametrize("op", FORMS)
def test_the_region_sees_each_elements_place(device, op, tmp_path, monkeypatch):
    queries, options, definition = FORMS[op]
    q, k, v = qkv(device, BF16, queries, 150, batch=1, dim=64)
    gate, starts = normal(device, FP32, 2, queries), torch.tensor([0, 20, 150]).int().to(device)
    monkeypatch.setenv("ATTN_DUMP_IR", str(tmp_path))
    module = attn_mlir.compile(MODULE.format(op=op, queries=queries, options=options))
    gated, scaled = module(q, k, v, gate, starts)

    assert "stores [1, 1]" in next(tmp_path.glob("*/*-attn-fuse.mlir")).read_text()
    out = definition(q, k, v)
    assert_close(gated, out * reference.exact(gate)[..., None])
    assert_close(scaled, out * torch.arange(64), 4e-3)
