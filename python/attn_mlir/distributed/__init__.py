"""Attention over a sequence that is sharded among processes, on `torch.distributed`.

Each process of `group` passes its own run of tokens, in the order of the ranks, and gets the
results for those. The runs may differ in length. All processes must make the same calls, in both
passes, with the same options.
"""

from attn_mlir import _pickling
from attn_mlir.distributed._exchange import dense, exchange, neighborhood, own_heads, skip_list
from attn_mlir.distributed._ring import ring

__all__ = ["dense", "exchange", "neighborhood", "own_heads", "ring", "skip_list"]

_pickling.name_publicly(globals())
