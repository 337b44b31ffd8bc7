"""The mask function of the backend, which finds the cheapest rule for the mask that is asked for.

A bool mask costs a kernel more than half its speed, and hides no tile from it. So padding and
packing become the offsets of `varlen`, or the lengths of `decode`. Like the library's own mask
functions, this reads the padding on the host, once for all layers, unless it is being traced.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers import masking_utils
from transformers.utils.import_utils import is_cuda_stream_capturing, is_tracing

from attn_mlir.compat._routes import span_offsets
from attn_mlir.compat.transformers._mask import Mask

_Rule = Callable[..., Tensor]


def describe_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: _Rule = masking_utils.causal_mask_function,
    attention_mask: Tensor | Mask | None = None,
    dtype: torch.dtype = torch.float32,
    device: torch.device | str = "cpu",
    **hints: Any,
) -> Mask | None:
    """Query i stands at `q_offset + i`, and key j at `kv_offset + j`."""
    # An outer model, or generation, has made it already.
    if isinstance(attention_mask, Mask):
        return attention_mask
    mask = Mask(torch.Size((batch_size, 1, q_length, kv_length)), dtype, torch.device(device))
    keys = _real_keys(attention_mask, kv_offset, kv_length)
    shift = q_offset - kv_offset
    if isinstance(shift, Tensor) and q_length > 1 and not is_tracing(shift):
        shift = int(shift)

    if mask_function is masking_utils.bidirectional_mask_function:
        _add_padding(mask, keys)
        may_be_none = hints.get("allow_is_bidirectional_skip")
        return None if mask.visible is None and may_be_none else mask
    is_causal = mask_function is masking_utils.causal_mask_function
    if isinstance(shift, Tensor):
        if is_causal and q_length == 1 and keys is None:
            mask.lengths = (shift + 1).int().expand(batch_size).contiguous()
            mask.visible = (torch.arange(kv_length, device=device) <= shift).view(1, 1, 1, -1)
            return mask
    elif _add_rule(mask, mask_function, keys, shift, hints):
        return mask

    places = (batch_size, q_length, kv_length, q_offset, kv_offset)
    options = {"allow_is_causal_skip": False, "use_vmap": hints.get("use_vmap"), "device": device}
    visible = masking_utils.sdpa_mask(*places, mask_function, attention_mask, **options)
    if q_length == 1:
        _add_padding(mask, visible[:, 0, 0])
        # The step that fills a static cache is to look like the others, or it is compiled again.
        if mask.visible is None:
            mask.visible, mask.lengths = visible, visible[:, 0, 0].sum(1, dtype=torch.int32)
    else:
        mask.visible = visible
    return mask


def _real_keys(padding: Tensor | None, first: int, count: int) -> Tensor | None:
    """`[B,Lk]`. A static cache is longer than the padding mask."""
    if padding is None:
        return None
    keys = padding[:, first : first + count]
    return pad(keys, (0, count - keys.shape[1]))


def _add_rule(
    mask: Mask, rule: _Rule, keys: Tensor | None, shift: int, hints: dict[str, Any]
) -> bool:
    """Describes one of the library's own rules by position. False if it is any other."""
    queries, capacity = mask.shape[2:]
    used, size = shift + queries, hints.get("local_size")
    # The library joins its rules with `and_masks`, and asks for vmap if it adds a model's own.
    is_joined = getattr(rule, "__name__", None) == "and_mask" and not hints.get("use_vmap")
    if shift < 0 or used > capacity:
        return False

    # Only the makers of bidirectional masks give this hint.
    if "allow_is_bidirectional_skip" in hints:
        if not (is_joined and hints["allow_is_bidirectional_skip"] and used == capacity):
            return False
        mask.window = None if size is None or size >= used - 1 else (size, size)
        _add_padding(mask, keys)
        return True

    if rule is not masking_utils.causal_mask_function and not is_joined:
        return False
    # Packed sequences forbid the skip, and chunks are sequences too.
    is_chunked = size is not None and size == getattr(hints["config"], "attention_chunk_size", None)
    is_cut = is_joined and (is_chunked or not hints.get("allow_is_causal_skip"))
    keys = None if keys is None else keys[:, :used]
    if is_cut and (shift != 0 or (keys is not None and (is_tracing(keys) or not keys.all()))):
        return False
    # One query is the last token, and a window may leave it some leading keys to hide.
    has_window = size is not None and size < used
    if queries == 1 and (has_window or used < capacity):
        return False

    mask.causal = queries > 1
    mask.window = (size - 1, 0) if size is not None and has_window else None
    mask.used = used if used < capacity else None
    if is_cut:
        _add_segments(mask, rule)
    else:
        _add_padding(mask, keys)
    return True


def _add_padding(mask: Mask, keys: Tensor | None) -> None:
    """`keys` `[B,Lk]` are those that any query may see."""
    if keys is None:
        return
    (batch, _, queries, _), count = mask.shape, keys.shape[1]
    if is_tracing(keys) or keys.shape[0] != batch or keys.numel() == 0:
        mask.visible = keys[:, None, None]
        return

    starts = keys.to(torch.uint8).argmax(1)
    ends = starts + keys.sum(1)
    places = torch.arange(count, device=keys.device)
    spans = (starts[:, None] <= places) & (places < ends[:, None])
    facts = torch.stack([(spans == keys).all(), (starts == 0).all(), (ends == count).all()])
    are_spans, are_first, are_last = facts.tolist()
    if are_first and are_last:
        return
    mask.visible = keys[:, None, None]
    uses_positions = mask.causal or mask.window is not None
    if not are_spans:
        return
    if queries == 1 and not uses_positions:
        mask.lengths = ends.int() if are_first else None
    elif not uses_positions or are_last or (are_first and queries == count):
        # Positions are counted from the end of the span that no padding has moved.
        mask.offsets = span_offsets(starts, ends, queries, count)
        mask.align = "bottom_right" if are_last else "top_left"


def _add_segments(mask: Mask, rule: _Rule) -> None:
    """A sequence starts at each token that does not see the one before it."""
    batch, _, length, _ = mask.shape
    rows = torch.arange(batch, device=mask.device)[:, None]
    tokens = torch.arange(1, length, device=mask.device)[None]
    follows = rule(rows, torch.zeros_like(rows), tokens, tokens - 1).expand(batch, length - 1)
    is_first = pad(~follows, (1, 0), value=True)
    mask.segments = is_first.cumsum(1)
    # torch.compile can wait for the number of sequences, while a CUDA graph cannot.
    if torch.compiler.is_compiling() or not is_cuda_stream_capturing():
        offsets = pad(is_first.flatten(), (0, 1), value=True).nonzero().flatten().int()
        torch._check(offsets.shape[0] >= 2)
        mask.offsets = offsets, offsets
