"""Seeded draws of type, options, sizes and strides for `dense`, `gumbel` and `skip_list`."""

import torch

import reference
from checks import SAFE_MARGIN, check_dense, check_skip_list
from draws import Draw, each_form, each_seed, few_seeds
from gradients import (
    check_dense_gradients,
    check_gumbel_gradients,
    check_skip_list_gradients,
    result_grads,
)
from inputs import FAINT, coin_flips, list_shape, normal, plant, random_list

SIZES_PER_SEED = 5
BACKWARD_SIZES_PER_SEED = 2


def dense_calls(draw, count):
    """Yields q, k, v and the options of several calls that one kernel serves."""
    device = draw.device
    names = ["causal", "window", "bias", "mask", "slopes", "softcap", "sink", "dropout"]
    chosen = [name for name in names if draw.flip()]
    align = draw.choice(["top_left", "bottom_right"])

    for _ in range(count):
        queries, keys = draw.length(3), draw.length(4)
        q, k, v = draw.stored(*draw.qkv(queries, keys))
        batch, heads = q.shape[:2]
        options = {
            "causal": True,
            "window": (draw.randint(0, 300), draw.randint(0, 300)),
            "bias": normal(device, draw.dtype, *draw.broadcast(batch, heads, queries, keys)),
            "mask": coin_flips(device, *draw.broadcast(batch, heads, queries), keys),
            "slopes": 0.05 * torch.rand(batch, heads).to(device),
            "softcap": draw.uniform(1, 30),
            "sink": normal(device, torch.float32, heads),
            "dropout": draw.uniform(0.01, 0.6),
        }
        always = {"scale": draw.scale(), "align": align, "seed": draw.noise_seed()}
        yield q, k, v, always | {name: options[name] for name in chosen}


def gumbel_calls(draw):
    causal, has_slopes = draw.flip(), draw.flip()
    align = draw.choice(["top_left", "bottom_right"])

    for _ in range(BACKWARD_SIZES_PER_SEED):
        q, k, v = draw.stored(*draw.qkv(draw.length(3), 16 + draw.length(4)))
        options = {"causal": causal, "align": align, "scale": draw.scale()}
        options |= {"noise": draw.choice([1.0, draw.uniform(-2, 2)]), "seed": draw.noise_seed()}
        if has_slopes:
            options["slopes"] = (2 ** (-8 * torch.rand(q.shape[:2]))).to(draw.device)
        yield q, k, v, options


@each_seed
def test_dense(device, seed):
    for q, k, v, options in dense_calls(Draw(f"dense {seed}", device), SIZES_PER_SEED):
        check_dense(q, k, v, **options)


@few_seeds
@each_form
def test_dense_gradients(device, form, seed):
    """A gradient of lse that has one sign keeps the few sums for sink and slopes away from 0."""
    for q, k, v, options in dense_calls(Draw(f"dense {seed}", device), BACKWARD_SIZES_PER_SEED):
        dout, dlse = result_grads(q, v)
        check_dense_gradients(q, k, v, grads=[dout, dlse.abs()], **options)


@few_seeds
def test_gumbel(device, seed):
    """With a single head, the gradient of slopes is one sum, which may come close to 0."""
    draw = Draw(f"gumbel {seed}", device)
    for q, k, v, options in gumbel_calls(draw):
        check_gumbel_gradients(q, k, v, tau=draw.uniform(0.3, 3), constant=["slopes"], **options)


@each_seed
def test_skip_list(device, seed):
    draw = Draw(f"skip_list {seed}", device)
    tile = draw.tile()
    causal = draw.flip()

    for _ in range(SIZES_PER_SEED):
        keys = draw.length(7)
        q, k, v = draw.qkv(keys if causal else draw.length(3), keys)
        plant(q, k, FAINT * torch.rand(*k.shape[:2], *list_shape(q, k)[2:]))
        read_list = random_list(q, k, tile=tile, share=draw.uniform(0.5, 1), descending=draw.flip())
        start = draw.randrange(keys)
        options = {"tile": tile, "causal": causal, "descending": draw.flip()}
        options["must_keep"] = [(start, start + draw.randint(0, 100))]

        while True:
            options["threshold"] = draw.uniform(-10, 8)
            expected = reference.skip_list(q, k, v, read_list, **options)
            if expected.margin > SAFE_MARGIN:
                break
        check_skip_list(*draw.stored(q, k, v, read_list), **options)


@few_seeds
@each_form
def test_skip_list_gradients(device, form, seed):
    draw = Draw(f"skip_list {seed}", device)
    options = {"tile": draw.tile(), "causal": draw.flip()}

    for _ in range(BACKWARD_SIZES_PER_SEED):
        keys = draw.length(4)
        q, k, v = draw.qkv(keys if options["causal"] else draw.length(3), keys)
        read_list = random_list(q, k, tile=options["tile"], share=draw.uniform(0.3, 1))
        check_skip_list_gradients(*draw.stored(q, k, v, read_list), scale=draw.scale(), **options)
