"""`indexed_neighborhood` and its gradients, over types, sizes, options and kinds of list."""

import math

import pytest
import torch

import attn_mlir
from checks import assert_close, assert_same_bits
from inputs import BF16, DTYPES, FP16, FP32, cases, coin_flips
from neighborhood_checks import INDEXED, grads_for
from neighborhood_inputs import RUN, clustered, listed, runs_from, scattered
from places import each_place

COUNTS = (1, 2, 4, 8, 16, 32, 48, 64)

NO_BLANK = {"options": ("bias", "mask"), "dim": 64}
"""The kernel of the tests in which a row may see nothing."""

each_structure = pytest.mark.parametrize("make_members", [clustered, scattered])
on_one_gpu_target = each_place(wide=["sm_89_emulated"], without=["sm_89_cuda"])
"""The GPU targets share their code."""


@pytest.mark.parametrize("count", COUNTS)
def test_the_two_structures_take_different_paths(device, count):
    """Or the tests below would miss one. A group with a negative count takes the plain gather."""
    for make_members in clustered, scattered:
        members = listed(device, BF16, make_members, count, queries=32)["members"]
        _, _, counts, _ = attn_mlir.plan_members(members, 90)._lists
        assert (counts < 0).tolist() == [[make_members is scattered] * 2]


@on_one_gpu_target
@each_structure
@cases(
    "dtype dim",
    [(BF16, 32)],
    wide=[(t, d) for t in DTYPES.values() for d in (8, 16, 24, 32, 64) if (t, d) != (BF16, 32)],
)
def test_types_and_sizes(device, dtype, dim, make_members):
    for count in COUNTS:
        INDEXED.check(listed(device, dtype, make_members, count, queries=37, dim=dim))


@on_one_gpu_target
@each_structure
@cases("dtype", [BF16], wide=[FP16, FP32])
def test_asking_for_neither_a_gradient_nor_lse_changes_no_bit(device, dtype, make_members):
    for count in COUNTS:
        arguments = listed(device, dtype, make_members, count, queries=37)
        trained = INDEXED.found(arguments, grads_for(arguments))["out"]
        assert_same_bits(attn_mlir.indexed_neighborhood(**arguments), trained)


@on_one_gpu_target
@pytest.mark.wide
@each_structure
@cases("dim value_dim", [(48, 20), (72, 80), (192, 128)])
def test_other_head_sizes(device, dim, value_dim, make_members):
    INDEXED.check(listed(device, BF16, make_members, dim=dim, value_dim=value_dim))


@each_structure
@pytest.mark.parametrize("count", [3, 100, 1024])
def test_other_numbers_of_members(device, count, make_members):
    INDEXED.check(listed(device, BF16, make_members, count, queries=18, keys=1100, heads=1))


@each_structure
@pytest.mark.parametrize(("heads", "key_heads"), [(1, 1), (4, 1), (6, 2)])
def test_heads(device, heads, key_heads, make_members):
    sizes = {"batch": 2, "heads": heads, "key_heads": key_heads, "queries": 20}
    INDEXED.check(listed(device, BF16, make_members, **sizes))


@each_structure
@pytest.mark.parametrize(("queries", "keys"), [(1, 300), (300, 1), (130, 7)], ids=str)
def test_lengths(device, queries, keys, make_members):
    INDEXED.check(listed(device, BF16, make_members, queries=queries, keys=keys, heads=1))


@on_one_gpu_target
@pytest.mark.wide
@each_structure
@pytest.mark.parametrize("options", [(), ("bias", "blank")], ids=["bare", "unmasked"])
def test_fewer_options_as_in_training(device, options, make_members):
    """Through out alone, and with options of the main type."""
    arguments = listed(device, FP16, make_members, 64, options=options, option_dtype=FP16)
    INDEXED.check(arguments, grads_for(arguments, ["out"]))


def _repeated_runs(*sizes):
    members = clustered(*sizes)
    members[..., RUN : 2 * RUN] = members[..., :RUN]
    return members


def _distant_runs(batch, queries, keys, count):
    return runs_from(RUN * scattered(batch, queries, keys // RUN, count), count)


def _padded_with_key_0(batch, queries, keys, count):
    members = clustered(batch, queries, keys, count)
    return members * (members < keys)


def _one_stray_member(batch, queries, keys, count):
    members = clustered(batch, queries, keys, count)
    members[-1, queries // 2, 5] = keys - 1
    return members


def _with_holes(*sizes):
    members = clustered(*sizes)
    return members.where(members % 5 > 0, -1)


NEARLY_CLUSTERED = {
    "repeated_runs": _repeated_runs,
    "distant_runs": _distant_runs,
    "unaligned_runs": lambda *sizes: clustered(*sizes) + 3,
    "reversed_runs": lambda *sizes: clustered(*sizes).flip(2),
    "padded_with_key_0": _padded_with_key_0,
    "one_stray_member": _one_stray_member,
    "holes": _with_holes,
    "one_key_for_all": lambda *sizes: torch.full_like(scattered(*sizes), 17),
}


@pytest.mark.memcheck
@pytest.mark.parametrize("make_members", NEARLY_CLUSTERED.values(), ids=NEARLY_CLUSTERED)
def test_lists_that_are_nearly_clustered(device, make_members):
    INDEXED.check(listed(device, BF16, make_members, queries=50, keys=1003, batch=2, heads=1))


@pytest.mark.memcheck
@each_structure
@cases("index_dtype", [torch.int32], wide=[torch.int64])
def test_members_that_are_no_keys(device, index_dtype, make_members):
    """Whole runs of them, and single ones. Cut to 32 bits, 2^32 would be key 0."""
    arguments = listed(device, BF16, make_members, keys=88)
    members, limits = arguments["members"].to(index_dtype), torch.iinfo(index_dtype)
    for n, first in enumerate([-RUN, 88, limits.min, limits.max - 7, min(2**32, limits.max - 15)]):
        members[0, n, :RUN] = first + torch.arange(RUN)
    members[0, 40, 3], members[0, 41, 9], members[0, 42] = -1, 88, -1
    found = INDEXED.check(arguments | {"members": members})
    assert not found["bias"][0, :, 42].any()


@each_structure
def test_rows_that_see_only_the_blank(device, make_members):
    arguments = listed(device, BF16, make_members)
    arguments["mask"][:, :, :20] = False
    arguments["bias"][:, :, 20:30] = -math.inf
    INDEXED.check(arguments)
    blank = arguments["blank_v"][None, :, None].expand(1, -1, 30, -1)
    torch.testing.assert_close(INDEXED.op(**arguments)[0][:, :, :30], blank.to(BF16))


@on_one_gpu_target
@each_structure
@pytest.mark.parametrize("count", [1, 2, 4])
def test_few_members_and_many_channels(device, count, make_members):
    INDEXED.check(listed(device, BF16, make_members, count, queries=20, **NO_BLANK))


@on_one_gpu_target
@each_structure
def test_rows_whose_only_keys_have_the_lowest_finite_bias(device, make_members):
    arguments = listed(device, BF16, make_members, queries=20, **NO_BLANK)
    arguments["bias"][...] = torch.finfo(FP32).min
    found = INDEXED.found(arguments, grads_for(arguments))
    assert_close(found["out"], INDEXED.definition(**arguments | {"scale": 0.0, "bias": None}).out)
    assert all(x.isfinite().all() for x in found.values())


@on_one_gpu_target
@each_structure
def test_a_mask_that_leaves_rows_empty(device, make_members):
    arguments = listed(device, BF16, make_members, 8, queries=8, keys=8, **NO_BLANK)
    arguments["mask"][...] = False
    arguments["mask"][..., :4, :4] = True
    found = INDEXED.check(arguments)
    out, lse = INDEXED.op(**arguments)
    assert not out[:, :, 4:].any()
    assert (lse[:, :, 4:] == -math.inf).all()
    assert not found["q"][:, :, 4:].any()


@each_structure
def test_a_mask_for_each_head(device, make_members):
    arguments = listed(device, BF16, make_members, batch=2, heads=3, queries=20)
    INDEXED.check(arguments | {"mask": coin_flips(device, *arguments["bias"].shape)})


@each_structure
@cases("dtype form", [(BF16, "deterministic")], wide=[(FP32, "deterministic")])
def test_a_broadcast_mask_has_the_bits_of_its_expansion(device, dtype, form, make_members):
    arguments = listed(device, dtype, make_members, batch=2, heads=3, queries=20)
    grads, expanded = grads_for(arguments), arguments["mask"].expand(-1, 3, -1, -1)
    expected = INDEXED.found(arguments, grads)
    for mask in expanded, expanded.contiguous():
        for name, found in INDEXED.found(arguments | {"mask": mask}, grads).items():
            assert_same_bits(found, expected[name])


@each_structure
def test_a_key_that_every_query_names(device, make_members):
    """Sums in 16 bits would lose what each further query adds."""
    arguments = listed(device, BF16, make_members, 16, queries=2000, heads=1)
    arguments["members"][..., :RUN] = 40 + torch.arange(RUN)
    INDEXED.check(arguments)


@each_structure
def test_a_key_that_no_query_names_has_no_effect(device, make_members):
    arguments = listed(device, BF16, make_members)
    unnamed = torch.tensor([0, 13, 89], device=device)
    arguments["members"][torch.isin(arguments["members"], unnamed)] = -1
    grads = grads_for(arguments)
    expected = INDEXED.found(arguments, grads)
    for name in "kv":
        arguments[name][:, :, unnamed] = math.nan
    torch.testing.assert_close(INDEXED.found(arguments, grads), expected, atol=0, rtol=0)
