"""Checks that several ops share. An error names the argument, the rule and the value.

The `require_*` functions test Python types. They run before the dispatcher, whose own errors are
obscure, and torch.compile traces them. The `check_*` functions test tensors and values inside the
op, where a changed number does not break a graph. A function that runs one op to prepare for
another also checks the sizes first, so that nothing is launched for a call past the limits.
"""

import numbers
from collections.abc import Sequence

import torch
from torch import Tensor

MAIN_TYPES = (torch.bfloat16, torch.float16, torch.float32)
MAX_HEAD_SIZE = 256
MAX_LENGTH = 2**29
MAX_RANK = 8

_MIN_FLOAT = torch.finfo(torch.float32).tiny
_MAX_FLOAT = torch.finfo(torch.float32).max

# The concrete types come first because an abstract one is slow to test.
_INTEGERS = (int, torch.SymInt, numbers.Integral)
_REALS = (float, int, torch.SymFloat, torch.SymInt, numbers.Real)


def _describe(value: object) -> str:
    """A tensor or an array is named by its type, since printing one is long and may wait."""
    kind = type(value)
    return f"a {kind.__module__}.{kind.__name__}" if hasattr(value, "shape") else repr(value)


def wrong_type(name: str, rule: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {rule}, got {_describe(value)}")


def require_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise wrong_type(name, "a torch.Tensor", value)


def require_bool(name: str, value: object) -> None:
    if not isinstance(value, (bool, torch.SymBool)):
        raise wrong_type(name, "True or False", value)


def require_align(align: object) -> None:
    if align is not None and not isinstance(align, str):
        raise wrong_type("align", "a string", align)


def require_real(name: str, value: object) -> None:
    if not isinstance(value, _REALS) or isinstance(value, bool):
        raise wrong_type(name, "a number", value)


def require_integer(name: str, value: int) -> None:
    if not isinstance(value, _INTEGERS) or isinstance(value, bool):
        raise wrong_type(name, "an integer", value)
    if not -(2**63) <= value < 2**63:
        raise ValueError(f"{name} must fit in 64 bits, got {value}")


def require_pair(name: str, meaning: str, value: object) -> None:
    if not isinstance(value, (tuple, list)) or len(value) != 2:
        raise wrong_type(name, f"a pair {meaning}", value)


def require_integers(name: str, values: Sequence[int]) -> None:
    if not isinstance(values, (tuple, list)):
        raise wrong_type(name, "a list of integers", values)
    for value in values:
        require_integer(f"each of {name}", value)


def require_size(name: str, size: Sequence[int]) -> None:
    require_pair(name, "(height, width)", size)
    for side in size:
        require_integer(f"each side of {name}", side)


def require_count(name: str, value: int) -> None:
    require_integer(name, value)
    if value < 1:
        raise ValueError(f"{name} must be positive, got {value}")


def require_together(name: str, value: object, other_name: str, other: object) -> None:
    if (value is None) != (other is None):
        given = other_name if value is None else name
        raise ValueError(f"{name} and {other_name} must be given together, got only {given}")


def head_size(width_name: str, width: int, heads_name: str, heads: int) -> int:
    """Of a layer with this many channels and heads."""
    require_count(width_name, width)
    require_count(heads_name, heads)
    if width % heads != 0:
        raise ValueError(f"{width_name} must be a multiple of {heads_name} = {heads}, got {width}")
    return width // heads


def require_attention(
    q: object,
    k: object,
    v: object,
    scale: object,
    causal: object,
    return_rows: object,
    rows_name: str = "return_lse",
) -> None:
    # The usual case is tested at once, since each call here costs 1% of an op's host time.
    if not (isinstance(q, Tensor) and isinstance(k, Tensor) and isinstance(v, Tensor)):
        require_tensor("q", q)
        require_tensor("k", k)
        require_tensor("v", v)
    if not (isinstance(causal, bool) and isinstance(return_rows, bool)):
        require_bool("causal", causal)
        require_bool(rows_name, return_rows)
    if scale is not None:
        require_real("scale", scale)


def check_tensor(
    name: str, tensor: Tensor, dtypes: tuple[torch.dtype, ...], device: torch.device
) -> None:
    if tensor.dtype not in dtypes:
        allowed = " or ".join(dict.fromkeys(map(str, dtypes)))
        raise TypeError(f"{name} must have dtype {allowed}, got {tensor.dtype}")
    if tensor.device != device:
        raise ValueError(
            f"{name} must be on {device}, like the first tensor, got a tensor on {tensor.device}"
        )


def check_shape(name: str, tensor: Tensor, meaning: str, shape: tuple[int, ...]) -> None:
    if tensor.ndim != len(shape) or tensor.shape != shape:
        raise ValueError(
            f"{name} must have shape {meaning} = {list(shape)}, got {list(tensor.shape)}"
        )


def broadcasts_to(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    pairs = zip(reversed(tensor.shape), reversed(shape), strict=False)
    return tensor.ndim <= len(shape) and all(size == full or size == 1 for size, full in pairs)


def check_finite(name: str, number: float | None) -> None:
    if number is not None and not abs(number) <= _MAX_FLOAT:
        raise ValueError(f"{name} must be finite in float32, got {number}")


def check_positive(name: str, number: float | None) -> None:
    if number is not None and not _MIN_FLOAT <= number <= _MAX_FLOAT:
        raise ValueError(f"{name} must be positive and finite in float32, got {number}")


def check_scalar(
    name: str, tensor: Tensor | None, dtype: torch.dtype, device: torch.device
) -> None:
    if tensor is not None:
        check_tensor(name, tensor, (dtype,), device)
        if tensor.ndim != 0:
            raise ValueError(f"{name} must be a 0-d tensor, got shape {list(tensor.shape)}")


def check_per_head(name: str, tensor: Tensor | None, q: Tensor, batch: int) -> None:
    if tensor is not None:
        check_tensor(name, tensor, (torch.float32,), q.device)
        heads = q.shape[1]
        if tensor.ndim not in (1, 2) or tensor.shape != (batch, heads)[-tensor.ndim :]:
            raise ValueError(
                f"{name} must have shape [H] = {[heads]} or [B, H] = {[batch, heads]}, "
                f"got {list(tensor.shape)}"
            )


def check_align(align: str | None, is_used: bool, users: str, scores: tuple[int, ...]) -> None:
    """`users` names the options that need it, of which some `is_used`."""
    rule = "align must be 'top_left' or 'bottom_right'"
    if align not in (None, "top_left", "bottom_right"):
        raise ValueError(f"{rule}, got {align!r}")
    _, _, queries, keys = scores
    if align is None and is_used and queries != keys:
        raise ValueError(f"{rule} to use {users} with {queries} queries and {keys} keys, got None")


def check_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None,
    max_size: int = MAX_HEAD_SIZE,
    is_paged: bool = False,
) -> tuple[int, ...]:
    """Returns the shape of the scores, [B, H, Lq, Lk]. Pages need not be as many as the batch."""
    check_finite("scale", scale)
    dtype, device = q.dtype, q.device
    if dtype not in MAIN_TYPES:
        check_tensor("q", q, MAIN_TYPES, device)
    for name, tensor in ("k", k), ("v", v):
        if tensor.dtype != dtype:
            raise TypeError(f"{name} must have q's dtype {dtype}, got {tensor.dtype}")
        if tensor.device != device:
            raise ValueError(f"{name} must be on q's device {device}, got {tensor.device}")
    return check_attention_sizes(q, k, v, max_size, is_paged)


def check_attention_sizes(
    q: Tensor, k: Tensor, v: Tensor, max_size: int = MAX_HEAD_SIZE, is_paged: bool = False
) -> tuple[int, ...]:
    """The part of `check_attention` that autocast does not change, and so can precede the op."""
    batch, heads, queries, head_size = check_tokens("q", "[B, H, Lq, D]", q, max_size=max_size)
    k_batch, kv_heads, keys, k_size = check_tokens("k", "[B, Hkv, Lk, D]", k, max_size=max_size)
    v_batch, v_heads, values, _ = check_tokens("v", "[B, Hkv, Lk, Dv]", v, max_size=max_size)
    if not is_paged and k_batch != batch:
        raise ValueError(f"k must have q's batch size {batch}, got {k_batch}")
    if k_size != head_size:
        raise ValueError(f"k must have q's head size {head_size}, got {k_size}")
    if kv_heads == 0 or heads % kv_heads != 0:
        raise ValueError(f"k must have a number of heads that divides q's {heads}, got {kv_heads}")
    if v_batch != k_batch or v_heads != kv_heads or values != keys:
        raise ValueError(
            f"v must have k's batch size, heads and length {[k_batch, kv_heads, keys]}, "
            f"got {[v_batch, v_heads, values]}"
        )
    return batch, heads, queries, keys


def check_tokens(
    name: str, axes: str, tensor: Tensor, length_axis: int = 2, max_size: int = MAX_HEAD_SIZE
) -> torch.Size:
    shape = tensor.shape
    if len(shape) != 4:
        raise ValueError(f"{name} must have the 4 dimensions {axes}, got shape {list(shape)}")
    if not 1 <= shape[3] <= max_size:
        raise ValueError(f"{name} must have a head size from 1 to {max_size}, got {shape[3]}")
    check_length(name, shape[length_axis])
    check_length(name, shape[0], "a batch size")
    check_length(name, shape[3 - length_axis], "a number of heads")
    return shape


def check_length(name: str, length: int, what: str = "a length") -> None:
    if length > MAX_LENGTH:
        raise ValueError(f"{name} must have {what} of at most {MAX_LENGTH}, got {length}")
