"""PyTorch's `scaled_dot_product_attention`."""

import math
import sys
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.varlen import varlen
from attn_mlir.compat._routes import attend

__all__ = ["scaled_dot_product_attention"]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attention of `query` `[...,L,E]` to `key` `[...,S,E]` and `value` `[...,S,Ev]`.

    The leading axes broadcast. A query that sees no key gives zeros.

    Args:
        attn_mask: broadcasts to `[...,L,S]`. If bool, true is visible; if float, it is added to the
            scores. A `CausalBias` works too.
        is_causal: query i sees the keys up to i, and of those the ones that `attn_mask` shows.
        enable_gqa: `key` and `value` may have fewer heads, each serving a group of the query's.
    """
    tensors = {"query": query, "key": key, "value": value}
    for name, tensor in tensors.items():
        checks.require_tensor(name, tensor)
        if tensor.ndim < 2:
            raise ValueError(f"{name} must have at least 2 dimensions, got {list(tensor.shape)}")
    checks.require_bool("enable_gqa", enable_gqa)
    options: dict[str, Any] = {
        "scale": scale,
        "causal": is_causal,
        "align": "top_left",
        "dropout": dropout_p,
    }
    if attn_mask is not None:
        checks.require_tensor("attn_mask", attn_mask)
        if _is_causal_bias(attn_mask):
            options |= {"causal": True, "align": _alignment(attn_mask, query, key, is_causal)}
            attn_mask = None
    if query.is_nested or key.is_nested or value.is_nested:
        return _jagged(tensors, attn_mask, enable_gqa, options)

    leading = _leading_shape(tensors, enable_gqa)
    *batch, heads = leading or (1,)
    # PyTorch lets keys and values be grouped differently, while the op takes one number for both.
    kv_heads = math.lcm(_heads(key), _heads(value)) if _heads(key) != _heads(value) else _heads(key)
    q = _on_four_axes(query, batch, heads)
    k, v = _on_four_axes(key, batch, kv_heads), _on_four_axes(value, batch, kv_heads)
    if attn_mask is not None:
        mask = _mask_on_four_axes(attn_mask, (*leading, query.shape[-2], key.shape[-2]))
        options["mask" if mask.dtype == torch.bool else "bias"] = mask
    out: Tensor = attend(q, k, v, **options)
    return out if len(leading) == 2 else out.view(*leading, *out.shape[2:])


def _heads(tensor: Tensor) -> int:
    return tensor.shape[-3] if tensor.ndim > 2 else 1


def _leading_shape(tensors: dict[str, Tensor], is_grouped: bool) -> tuple[int, ...]:
    """The result's axes before the queries. The last of them is the heads."""
    shapes = [tensor.shape[:-2] for tensor in tensors.values()]
    if shapes[0] == shapes[1] == shapes[2]:
        return shapes[0]
    given = [list(shape) for shape in shapes]
    if is_grouped:
        heads = _heads(tensors["query"])
        for name, tensor in tensors.items():
            if _heads(tensor) == 0 or heads % _heads(tensor) != 0:
                raise ValueError(
                    f"{name} must have a number of heads that divides the query's {heads}, "
                    f"got {_heads(tensor)}"
                )
        shapes[1:] = [torch.Size([*shape[:-1], 1]) for shape in shapes[1:]]
    try:
        return tuple(torch.broadcast_shapes(*shapes))
    except RuntimeError:
        raise ValueError(
            "the leading axes of query, key and value must broadcast, or with enable_gqa differ "
            f"in their heads, got {given}"
        ) from None


def _on_four_axes(tensor: Tensor, batch: list[int], heads: int) -> Tensor:
    if len(batch) == 1 and tensor.shape[:-2] == (*batch, heads):
        return tensor
    if _heads(tensor) not in (1, heads):
        tensor = tensor.repeat_interleave(heads // _heads(tensor), -3)
    rest = (heads, *tensor.shape[-2:])
    return tensor.expand(*batch, *rest).reshape(math.prod(batch), *rest)


def _mask_on_four_axes(mask: Tensor, scores: tuple[int, ...]) -> Tensor:
    """Axes that are broadcast stay so where they can, which keeps a gradient small."""
    if not checks.broadcasts_to(mask, scores):
        raise ValueError(
            f"attn_mask must broadcast to the scores {list(scores)}, got shape {list(mask.shape)}"
        )
    mask = mask[(None,) * (max(len(scores), 4) - mask.ndim)]
    if math.prod(mask.shape[:-3]) != 1:
        mask = mask.expand(*scores[:-3], *mask.shape[-3:])
    return mask.flatten(0, -4)


def _is_causal_bias(mask: Tensor) -> bool:
    """Such a tensor has no elements. Its module takes seconds to import, so it is not asked for."""
    module = sys.modules.get("torch.nn.attention.bias")
    return module is not None and isinstance(mask, module.CausalBias)


def _alignment(bias: Any, query: Tensor, key: Tensor, is_causal: bool) -> str:
    if is_causal:
        raise ValueError("is_causal must be False with a CausalBias as attn_mask, got True")
    lengths, given = [query.shape[-2], key.shape[-2]], [bias.seq_len_q, bias.seq_len_kv]
    if given != lengths:
        raise ValueError(f"attn_mask must be a CausalBias for the lengths {lengths}, got {given}")
    return {"UPPER_LEFT": "top_left", "LOWER_RIGHT": "bottom_right"}[bias.variant.name]


def _jagged(
    tensors: dict[str, Any], mask: Tensor | None, is_grouped: bool, options: dict[str, Any]
) -> Tensor:
    """Nested tensors `[B,H,*,E]` are packed sequences."""
    for name, tensor in tensors.items():
        if tensor.layout != torch.jagged or tensor.ndim != 4 or tensor.lengths() is not None:
            raise ValueError(
                f"with nested inputs, {name} must be [B, H, *, E] in the layout torch.jagged and "
                f"without holes, got {tensor.ndim} dimensions in {tensor.layout}"
            )
        if tensor._ragged_idx != 2:
            raise ValueError(
                f"with nested inputs, {name} must be [B, H, *, E], ragged on axis 2, "
                f"got axis {tensor._ragged_idx}"
            )
    if mask is not None:
        raise ValueError("attn_mask must be None with nested inputs, got a tensor")
    q, k, v = [tensor.transpose(1, 2) for tensor in tensors.values()]
    if not is_grouped and k.shape[2] not in (1, q.shape[2]):
        raise ValueError(
            f"without enable_gqa, key must have the query's {q.shape[2]} heads, got {k.shape[2]}"
        )
    rows, keys = q.values(), k.values()
    offsets = q.offsets().int(), k.offsets().int()
    out = varlen(rows, keys, v.values(), *offsets, rows.shape[0], keys.shape[0], **options)
    return torch.nested.nested_tensor_from_jagged(out.contiguous(), q.offsets()).transpose(1, 2)
