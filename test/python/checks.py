"""Runs an op beside its float64 reference, and holds it to the documented error bounds."""

import torch
from torch.nn.functional import pad

import attn_mlir
import reference

ERROR_BOUND = {torch.bfloat16: 4e-3, torch.float16: 6e-4, torch.float32: 1e-5}

# Scores in fp32 are off by about 1e-5, which cannot turn a vote this far from the threshold.
SAFE_MARGIN = 1e-3

# Of a score in fp32, as a share of the magnitudes of its terms.
SCORE_ROUNDING = 2**-20


def assert_close(out, expected, bound=None, *, exact_zeros=True):
    """`‖out - expected‖ / ‖expected‖` is within `bound`; by default, that for the type of `out`."""
    assert out.shape == expected.shape
    bound = bound or ERROR_BOUND[out.dtype]
    errors = (reference.exact(out) - expected).norm(dim=-1)
    norms = expected.norm(dim=-1)
    error, norm = errors.norm().item(), norms.norm().item()
    assert error <= bound * norm, f"relative error {error / max(norm, 1e-300):.2e}"

    # One wrong row among thousands hides in the norm of the whole.
    typical = norm / max(norms.numel(), 1) ** 0.5
    wrong_rows = (errors > 16 * bound * norms.clamp_min(typical)).nonzero().tolist()
    assert wrong_rows == []
    if exact_zeros:
        assert not errors[norms == 0].any(), "a row that sees no key is exactly zero"


def assert_same_bits(x, y):
    """Unlike equality, this tells -0 from 0, and one NaN from another."""
    assert (x.dtype, x.shape) == (y.dtype, y.shape)
    integer = {2: torch.int16, 4: torch.int32}[x.element_size()]
    assert torch.equal(x.detach().view(integer), y.detach().view(integer))


def assert_attention(out, lse, expected):
    """Both results are right. An absolute error in lse is a relative one in the softmax's sum."""
    assert_close(out, expected.out)
    assert lse.dtype == torch.float32
    bound = ERROR_BOUND[out.dtype]
    torch.testing.assert_close(reference.exact(lse), expected.lse, atol=bound, rtol=1e-6)


def check_dense(q, k, v, **options):
    out, lse = attn_mlir.dense(q, k, v, **options, return_lse=True)
    assert (out.dtype, out.device) == (q.dtype, q.device)
    assert_attention(out, lse, reference.dense(q, k, v, **options))
    return out, lse


def check_skip_list(q, k, v, read_list=None, *, must_drop=False, **options):
    """With `must_drop`, the inputs also have to be such that the write list leaves tiles out."""
    expected = reference.skip_list(q, k, v, read_list, **options)
    assert expected.margin > SAFE_MARGIN, "these inputs leave a vote to rounding"
    assert expected.dropped or not must_drop, "these inputs drop no tile"

    out, write_list, lse = attn_mlir.skip_list(q, k, v, read_list, **options, return_lse=True)
    assert (out.dtype, out.device) == (q.dtype, q.device)
    assert_attention(out, lse, expected)
    torch.testing.assert_close(write_list.cpu(), expected.write_list)
    return out, write_list


def check_merge(outs, lses):
    out, lse = attn_mlir.merge(outs, lses)
    assert (out.dtype, out.device) == (outs[0].dtype, outs[0].device)
    assert_attention(out, lse, reference.merge(outs, lses))
    return out, lse


def noise_for(q, k, seed):
    """The target's own noise, which test_noise.py holds to the definition."""
    return attn_mlir.gumbel_noise(seed, (*q.shape[:3], k.shape[2]), device=q.device)


def _score_rounding(q, k, g, *, scale=None, noise=1.0, slopes=None, **options):
    """How far each z may be off in fp32. It is 0 for a hidden key."""
    scale = None if scale is None else abs(scale)
    slopes = None if slopes is None else -slopes.abs()
    magnitudes = reference.gumbel_scores(
        q.abs(), k.abs(), g.abs(), scale=scale, noise=abs(noise), slopes=slopes, **options
    )
    return SCORE_ROUNDING * magnitudes.clamp_min(0)


def assert_choices(out, index, q, k, v, *, seed, exactly=False, **options):
    """Each row of out is that of v at its index, whose z is within rounding of the best.

    With `exactly`, no z is rounded, so that the index is the lowest of the best.
    """
    assert (out.dtype, out.device, index.dtype) == (q.dtype, q.device, torch.int32)
    g = noise_for(q, k, seed)
    z = reference.gumbel_scores(q, k, g, **options)
    chosen, best = index.cpu().long(), reference.first_largest(z)
    assert torch.equal(chosen == -1, best == -1)
    if exactly:
        assert (chosen != best).nonzero().tolist() == []

    def at(keys, x):
        return pad(x, (1, 0)).gather(-1, keys[..., None] + 1)

    rounding = _score_rounding(q, k, g, **options)
    shortfall = at(best, z) - at(chosen, z)
    assert (shortfall > at(best, rounding) + at(chosen, rounding)).nonzero().tolist() == []

    batches, heads = torch.arange(q.shape[0]), torch.arange(q.shape[1])
    key_heads = heads * k.shape[1] // max(len(heads), 1)
    rows = pad(v.cpu(), (0, 0, 1, 0))[batches[:, None, None], key_heads[:, None], chosen + 1]
    assert_same_bits(out.cpu(), rows)


def check_gumbel(q, k, v, *, seed=0, exactly=False, **options):
    out, index = attn_mlir.gumbel(q, k, v, seed=seed, **options, return_index=True)
    assert_choices(out, index, q, k, v, seed=seed, exactly=exactly, **options)
    return out, index
