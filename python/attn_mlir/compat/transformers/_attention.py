"""The attention function of the backend."""

from typing import Any

import torch
from torch import Tensor, nn

from attn_mlir._ops.decode import decode
from attn_mlir.compat._routes import Offsets, attend, attend_packed, decodes
from attn_mlir.compat.transformers._mask import Mask

_UNSUPPORTED = ("block_indices", "cache", "head_mask", "indices", "sinks")
"""The keywords that would change the result. Models pass on many others that mean nothing here."""


def attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | Mask | None = None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    position_bias: Tensor | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Takes `[B,H,L,D]`, and returns `[B,L,H,D]` and no weights.

    A mask says all that is visible. With none, `is_causal` and `sliding_window` do.
    """
    _refuse_unsupported(others)
    if query.shape[0] != key.shape[0]:
        # Learned queries have one batch for all.
        batch = key.shape[0] if query.shape[0] == 1 else query.shape[0]
        query, key, value = [x.expand(batch, -1, -1, -1) for x in (query, key, value)]
    if attention_mask is None:
        causal = getattr(module, "is_causal", False) if is_causal is None else is_causal
        mask, bias = _mask_by_position(query, key, bool(causal), sliding_window), position_bias
    else:
        mask, bias = _mask_and_bias(query, key, attention_mask, position_bias)
    if bias is not None and bias.dtype != query.dtype:
        bias = bias.float()

    options = {
        "scale": scaling,
        "causal": mask.causal,
        "window": mask.window,
        "softcap": softcap or None,
        "sink": None if s_aux is None else s_aux.float(),
        "dropout": dropout,
    }
    if mask.used is not None:
        key, value = key[:, :, : mask.used], value[:, :, : mask.used]
        bias = None if bias is None else bias[..., : mask.used]
    # As with FlashAttention, the collator's offsets count only where nothing is padded.
    is_unpadded = mask.visible is None and not isinstance(attention_mask, Tensor)
    collated = _collated_offsets(others, bias) if is_unpadded else None
    out = _attend(query, key, value, mask, _joined_offsets(collated, mask), bias, options)
    return out.contiguous(), None


def _open_mask(q: Tensor, k: Tensor) -> Mask:
    """One that hides nothing yet."""
    return Mask(torch.Size((q.shape[0], 1, q.shape[2], k.shape[2])), q.dtype, q.device)


def _mask_by_position(q: Tensor, k: Tensor, causal: bool, sliding_window: int | None) -> Mask:
    mask = _open_mask(q, k)
    mask.causal = causal
    if sliding_window is not None and sliding_window < max(q.shape[2], k.shape[2]):
        mask.window = (sliding_window - 1, sliding_window - 1)
    return mask


def _mask_and_bias(
    q: Tensor, k: Tensor, given: Tensor | Mask, bias: Tensor | None
) -> tuple[Mask, Tensor | None]:
    """A mask of numbers is added to the bias, and so is a rule that was made for another shape."""
    mask = _open_mask(q, k)
    if isinstance(given, Mask):
        if given.shape == mask.shape:
            return given.on(q.device), bias
        return mask, _sum(bias, given.on(q.device).additive())
    if given.ndim == 2 and given.shape != mask.shape[2:]:
        # It would be padding, [B, Lk], which the mask function has not seen.
        raise ValueError(
            "an attention_mask of 2 dimensions must have shape [Lq, Lk] = "
            f"{list(mask.shape[2:])}, got {list(given.shape)}"
        )
    if given.dtype != torch.bool:
        return mask, _sum(bias, given)
    mask.visible = given
    return mask, bias


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Mask,
    offsets: Offsets | None,
    bias: Tensor | None,
    options: dict[str, Any],
) -> Any:
    if offsets is not None and bias is None:
        tokens = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        return attend_packed(*tokens, offsets, align=mask.align, **options)

    options = options | {"bias": bias, "align": "bottom_right"}
    if mask.lengths is not None and decodes(q, k, v, options):
        out = decode(q, k, v, lengths=mask.lengths, scale=options["scale"], sink=options["sink"])
    else:
        out = attend(q, k, v, mask=mask.shown(), **options)
    return out.transpose(1, 2)


def _sum(bias: Tensor | None, mask: Tensor) -> Tensor:
    return mask if bias is None else bias + mask


def _collated_offsets(keywords: dict[str, Any], bias: Tensor | None) -> Offsets | None:
    queries, keys = keywords.get("cu_seq_lens_q"), keywords.get("cu_seq_lens_k")
    if queries is None or keys is None:
        return None
    if bias is not None:
        raise ValueError("cu_seq_lens_q must be None in a layer with a position bias, got a tensor")
    return queries.int(), keys.int()


def _joined_offsets(collated: Offsets | None, mask: Mask) -> Offsets | None:
    if collated is None:
        return mask.offsets
    if mask.segments is None:
        return collated
    if mask.offsets is None:
        return None
    # Chunks cut the sequences further. A bound that both have makes an empty one.
    queries = torch.cat([collated[0], mask.offsets[0]]).sort().values
    keys = torch.cat([collated[1], mask.offsets[1]]).sort().values
    return queries, keys


def _refuse_unsupported(keywords: dict[str, Any]) -> None:
    refuse_weights(keywords.get("output_attentions"))
    for name in _UNSUPPORTED:
        if keywords.get(name) is not None:
            kind = type(keywords[name]).__name__
            raise ValueError(f"{name} must be None with the attn_mlir backend, got a {kind}")


def refuse_weights(output_attentions: object) -> None:
    if output_attentions:
        raise ValueError(
            "output_attentions must be False, since attn_mlir never stores the weights, got True"
        )
