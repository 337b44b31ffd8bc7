"""Runs an op beside its float64 reference, and holds it to the documented error bounds."""

import torch

import attn_mlir
import reference

ERROR_BOUND = {torch.bfloat16: 4e-3, torch.float16: 6e-4, torch.float32: 1e-5}

# Scores in fp32 are off by about 1e-5, which cannot turn a vote this far from the threshold.
SAFE_MARGIN = 1e-3


def assert_close(out, expected):
    """`‖out - expected‖ / ‖expected‖` is within the bound for the type of `out`."""
    assert out.shape == expected.shape
    bound = ERROR_BOUND[out.dtype]
    errors = (reference.exact(out) - expected).norm(dim=-1)
    norms = expected.norm(dim=-1)
    error, norm = errors.norm().item(), norms.norm().item()
    assert error <= bound * norm, f"relative error {error / max(norm, 1e-300):.2e}"

    # One wrong row among thousands hides in the norm of the whole.
    typical = norm / max(norms.numel(), 1) ** 0.5
    wrong_rows = (errors > 16 * bound * norms.clamp_min(typical)).nonzero().tolist()
    assert wrong_rows == []
    assert not errors[norms == 0].any(), "a row that sees no key is exactly zero"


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
