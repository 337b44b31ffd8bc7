"""The attention kernels that PyTorch ships. Each peer prepares a call, which is then timed."""

from collections.abc import Callable
from functools import partial
from typing import cast

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

Call = Callable[[], Tensor]


def _sdpa(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Call:
    is_grouped = q.shape[1] != k.shape[1]

    def call() -> Tensor:
        with sdpa_kernel(backend):
            return scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=is_grouped)

    return call


def _flex(q: Tensor, k: Tensor, v: Tensor, causal: bool) -> Call:
    # Importing this takes seconds, which only the runs that ask for it should pay.
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    mask = None
    if causal:
        lengths = q.shape[2], k.shape[2]
        mask = create_block_mask(lambda b, h, i, j: j <= i, None, None, *lengths, device=q.device)
    compiled = torch.compile(flex_attention, dynamic=False)
    return lambda: cast(Tensor, compiled(q, k, v, block_mask=mask))


PEERS: dict[str, Callable[[Tensor, Tensor, Tensor, bool], Call]] = {
    "cudnn": partial(_sdpa, SDPBackend.CUDNN_ATTENTION),
    "flash2": partial(_sdpa, SDPBackend.FLASH_ATTENTION),
    "flex": _flex,
}
