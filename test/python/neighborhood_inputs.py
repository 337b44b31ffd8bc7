"""The arguments of `neighborhood` and `indexed_neighborhood`, by name."""

import torch

from inputs import BF16, FP32, coin_flips, normal, qkv
from neighborhood_reference import axes_of

RUN = 8


def on_grid(
    device,
    dtype,
    grid,
    *,
    batch=1,
    heads=2,
    key_heads=None,
    dim=32,
    value_dim=None,
    bias_dtype=None,
    extra=None,
    **window,
):
    """With a position bias if it has a type, and with `extra` keys."""
    key_heads, value_dim = key_heads or heads or 1, value_dim or dim
    arguments = {
        "q": normal(device, dtype, batch, *grid, heads, dim),
        "k": normal(device, dtype, batch, *grid, key_heads, dim),
        "v": normal(device, dtype, batch, *grid, key_heads, value_dim),
        **window,
    }
    if bias_dtype is not None:
        sides = [2 * kernel - 1 for _, kernel, *_ in axes_of(grid, **window)]
        arguments["position_bias"] = normal(device, bias_dtype, heads, *sides)
    if extra is not None:
        arguments["extra_k"] = normal(device, dtype, batch, extra, key_heads, dim)
        arguments["extra_v"] = normal(device, dtype, batch, extra, key_heads, value_dim)
    return arguments


def image(device, dtype=BF16, grid=(19, 21), *, extra=3, **sizes):
    """Every option but a stride. Most tests share this kernel."""
    window = {"kernel_size": (7, 4), "dilation": (1, 2), "causal": (False, True)}
    return on_grid(device, dtype, grid, bias_dtype=FP32, extra=extra, **window, **sizes)


def scattered(batch, queries, keys, count):
    return torch.randint(max(keys, 1), (batch, queries, count))


def runs_from(firsts, count):
    """The first `count` members of the runs that start at `firsts`."""
    return (firsts[..., None] + torch.arange(RUN)).flatten(2)[..., :count]


def clustered(batch, queries, keys, count):
    """Aligned runs, in any order, around a place that moves on by a run in 8 queries.

    The last query's place is the last run, which may pass the end.
    """
    runs, wanted = max(-(-keys // RUN), 1), -(-count // RUN)
    places = (torch.arange(-queries, 0)[:, None] / RUN) % runs
    distances = (torch.arange(max(runs, wanted)) - places).abs()
    noisy = distances + 1.5 * torch.rand(batch, *distances.shape)
    return runs_from(RUN * noisy.topk(wanted, largest=False).indices, count)


def listed(
    device,
    dtype=BF16,
    make_members=clustered,
    count=24,
    *,
    queries=70,
    keys=90,
    batch=1,
    heads=2,
    key_heads=None,
    dim=32,
    value_dim=None,
    options=("bias", "mask", "blank"),
    option_dtype=FP32,
):
    """Most tests share the kernel of these defaults."""
    sizes = {"batch": batch, "heads": heads, "key_heads": key_heads or heads or 1}
    q, k, v = qkv(device, dtype, queries, keys, **sizes, dim=dim, value_dim=value_dim)
    members = make_members(batch, queries, keys, count).to(device, torch.int32)
    arguments = {"q": q, "k": k, "v": v, "members": members}
    if "bias" in options:
        arguments["bias"] = normal(device, option_dtype, batch, heads, queries, count)
    if "mask" in options:
        shape = (batch, 1, queries, count)
        arguments["mask"] = coin_flips(device, *shape) | coin_flips(device, *shape)
    if "blank" in options:
        arguments["blank_k"] = normal(device, option_dtype, heads, dim)
        arguments["blank_v"] = normal(device, option_dtype, heads, v.shape[3])
    return arguments
