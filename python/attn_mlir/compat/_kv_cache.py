"""FlashAttention's caches of keys and values, and its rotary embedding of what enters them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.decode import PAGE_UNIT, decode
from attn_mlir.compat._routes import attend_packed, decodes, span_offsets


class Cache(NamedTuple):
    """k and v are `[pages,page,Hkv,D]`. With no table, sequence b has page b alone."""

    k: Tensor
    v: Tensor
    batch: int
    table: Tensor | None

    @staticmethod
    def of(k: Tensor, v: Tensor, batch: int, table: Tensor | None, rows: Tensor | None) -> "Cache":
        """From `block_table` or `cache_batch_idx`, which is a table of one column."""
        checks.check_shape("v_cache", v, "[*k_cache.shape[:3], Dv]", (*k.shape[:3], v.shape[3]))
        if table is not None:
            if rows is not None:
                raise ValueError("cache_batch_idx must be None with a block_table, got a tensor")
            checks.require_tensor("block_table", table)
            check_indices("block_table", table, "[B, n]", (batch, *table.shape[-1:]), k.device)
        elif rows is not None:
            check_indices("cache_batch_idx", rows, "[B]", (batch,), k.device)
            table = rows[:, None]
        elif k.shape[0] < batch:
            raise ValueError(f"k_cache must have q's batch size {batch}, got {k.shape[0]}")
        elif k.shape[0] > batch:
            k, v = k[:batch], v[:batch]
        return Cache(k, v, batch, table)

    def capacity(self) -> int:
        return self.k.shape[1] * (1 if self.table is None else self.table.shape[1])

    def lengths(self, given: int | Tensor | None, new: int) -> Tensor:
        """`cache_seqlens` as a tensor. A number must leave room for the new tokens."""
        if isinstance(given, Tensor):
            check_indices("cache_seqlens", given, "[B]", (self.batch,), self.k.device)
            return given
        length = self.capacity() if given is None else given
        checks.require_integer("cache_seqlens", length)
        if not 0 <= length <= self.capacity() - new:
            raise ValueError(
                f"cache_seqlens must be at least 0, and leave room for {new} new tokens "
                f"in a cache of {self.capacity()}, got {length}"
            )
        return self.k.new_full((self.batch,), length, dtype=torch.int32)

    def write(self, k: Tensor, v: Tensor, positions: Tensor) -> None:
        """Of k and v `[B,new,Hkv,D]`, at `positions` `[B,new]`."""
        if torch.is_autocast_enabled(k.device.type):
            k, v = k.to(self.k.dtype), v.to(self.v.dtype)
        for name, new, cache in ("k", k, self.k), ("v", v, self.v):
            checks.check_tensor(name, new, (cache.dtype,), cache.device)
            checks.check_shape(name, new, "[B, new, Hkv, D]", (*positions.shape, *cache.shape[2:]))
        pages = torch.arange(self.batch, device=k.device)[:, None]
        if self.table is not None:
            size = self.k.shape[1]
            pages, positions = self.table[pages, positions // size], positions % size
            # Indexing must refuse a page of -1, and not take the last, which is another sequence's.
            pages = pages.where(pages >= 0, self.k.shape[0])
        self.k[pages, positions] = k
        self.v[pages, positions] = v

    def attend(
        self,
        q: Tensor,
        starts: Tensor | None,
        ends: Tensor,
        splits: int | None,
        options: dict[str, Any],
    ) -> tuple[Tensor, Tensor | None]:
        """out `[B,Lq,H,Dv]` and any lse `[B,H,Lq]`, over the keys from `starts` up to `ends`."""
        has_lse = options["return_lse"]
        views = q.transpose(1, 2), self.k.transpose(1, 2), self.v.transpose(1, 2)
        is_addressable = self.table is None or self.k.shape[1] % PAGE_UNIT == 0
        if starts is None and is_addressable and decodes(*views, options):
            results = decode(
                *views,
                lengths=ends,
                page_table=self.table,
                scale=options["scale"],
                splits=splits,
                return_lse=has_lse,
            )
            out, lse = results if has_lse else (results, None)
            return out.transpose(1, 2), lse

        ends = ends.clamp(0, self.capacity())
        starts = torch.zeros_like(ends) if starts is None else starts.clamp_min(0).minimum(ends)
        offsets = span_offsets(starts, ends, q.shape[1], self.capacity())
        slopes = options["slopes"]
        if isinstance(slopes, Tensor) and slopes.ndim == 2:
            checks.check_shape("alibi_slopes", slopes, "[B, H]", (self.batch, q.shape[2]))
            # The gaps between the spans count as sequences.
            options = options | {"slopes": slopes.repeat_interleave(2, 0)}
        results = attend_packed(q, self._unpaged(self.k), self._unpaged(self.v), offsets, **options)
        return (results[0], results[1].transpose(1, 2)) if has_lse else (results, None)

    def packed(self, offsets: Tensor, longest: int) -> tuple[Tensor, Tensor]:
        """Copies of k and v as `[tokens,Hkv,D]`, with sequence b at `offsets[b]`.

        The host does not know how many tokens there are, so there is room for the most.
        """
        assert self.table is not None
        longest, size = min(longest, self.capacity()), self.k.shape[1]
        tokens = torch.arange(self.batch * longest, device=offsets.device, dtype=offsets.dtype)
        owners = torch.searchsorted(offsets[1:-1].contiguous(), tokens, right=True)
        positions = (tokens - offsets[owners]).clamp(0, longest - 1)
        pages = self._real(self.table[owners, positions // size])
        return self.k[pages, positions % size], self.v[pages, positions % size]

    def _unpaged(self, cache: Tensor) -> Tensor:
        """`[B,capacity,Hkv,D]`, which is a copy if there is a table."""
        return cache if self.table is None else cache[self._real(self.table)].flatten(1, 2)

    def _real(self, pages: Tensor) -> Tensor:
        """A table may hold anything past the end of a sequence."""
        return pages.clamp(0, self.k.shape[0] - 1)


def check_indices(
    name: str, indices: Tensor, meaning: str, shape: tuple[int, ...], device: torch.device
) -> None:
    checks.require_tensor(name, indices)
    checks.check_tensor(name, indices, (torch.int32,), device)
    checks.check_shape(name, indices, meaning, shape)


def rotate(x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    """Turns pairs of the leading channels of x `[B,L,H,D]` by the angles of their positions."""
    checks.require_tensor("rotary_cos", cos)
    checks.require_tensor("rotary_sin", sin)
    if cos.ndim != 2 or 2 * cos.shape[1] > x.shape[3]:
        raise ValueError(
            f"rotary_cos must have shape [positions, R / 2] with R at most {x.shape[3]}, "
            f"got {list(cos.shape)}"
        )
    checks.check_shape("rotary_sin", sin, "rotary_cos.shape", cos.shape)
    pairs = cos.shape[1]
    cos, sin = cos[positions].float().unsqueeze(2), sin[positions].float().unsqueeze(2)
    shape, axis = ((pairs, 2), 4) if interleaved else ((2, pairs), 3)
    a, b = x[..., : 2 * pairs].float().unflatten(3, shape).unbind(axis)
    turned = torch.stack([a * cos - b * sin, a * sin + b * cos], axis).flatten(3)
    return torch.cat([turned.to(x.dtype), x[..., 2 * pairs :]], 3)
