"""From its third time on, an eager call may skip its Python. It gives what the long way gives."""

import contextlib
import math
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils._pytree import tree_leaves

import attn_mlir
from attn_mlir import _tensors, elementwise
from attn_mlir._ops import shortcuts
from calls import (
    CALLS,
    Recorder,
    assert_same,
    each_device,
    every_random_op,
    forget_calls,
    heads_last,
    indexed_with_options,
    merge_parts,
    qkv,
    watch_shortcuts,
)
from inputs import LAYOUTS


def planned(device):
    arguments = indexed_with_options(device)
    plan = attn_mlir.plan_members(arguments["members"], arguments["k"].shape[2])
    return arguments | {"members": plan}


REPEATED = CALLS | {
    "planned": (attn_mlir.indexed_neighborhood, planned),
    "gated": (elementwise.silu_and_mul, lambda device: {"input": heads_last(device)}),
}
WITHOUT_SHORTCUT = {
    *("gumbel", "noise_number"),  # A number as the seed becomes a new tensor.
    *("points_numbers", "defined"),  # They make two launches.
    *("noise_tensor",),
}


@pytest.fixture
def taken(monkeypatch):
    """Gets an item for each launch by a shortcut."""
    launches = []
    forget_calls(monkeypatch)
    watch_shortcuts(monkeypatch, launches.append)
    return launches


def the_long_way(op, *arguments, **keywords):
    with Recorder():
        return op(*arguments, **keywords)


@pytest.mark.parametrize("name", REPEATED)
@each_device
def test_a_repeated_call_reads_its_new_arguments(name, device, taken):
    op, make = REPEATED[name]
    calls = [make(device) for _ in range(4)]
    found = [op(**arguments) for arguments in calls]
    assert len(taken) == (0 if name in WITHOUT_SHORTCUT else 2)
    assert_same(found, [the_long_way(op, **arguments) for arguments in calls])


@each_device
def test_arguments_that_were_one_tensor_may_part(device, taken):
    q, k, v = qkv(device, length=9).values()
    for op in attn_mlir.dense, attn_mlir.decode:
        for arguments in [(k, k, k)] * 3 + [(q, k, k)] * 3 + [(q, k, v)] * 3 + [(v, v, q)]:
            assert_same(op(*arguments), the_long_way(op, *arguments))
    assert len(taken) == 6


@each_device
def test_alignment_may_change(device, taken):
    aligned = [x.contiguous() for x in qkv(device).values()]
    *_, expected = (attn_mlir.dense(*aligned) for _ in range(2))
    assert_same(attn_mlir.dense(*map(LAYOUTS["offset_1"], aligned)), expected)
    assert len(taken) == 1


def test_keywords_are_told_apart(taken):
    x, bound = torch.randn(2, 9)
    for name in ["min"] * 3 + ["max"] * 3:
        assert_same(elementwise.clamp(x, **{name: bound}), x.clamp(**{name: bound}))
    assert len(taken) == 2


def test_the_default_dtype_may_change(taken):
    x = torch.arange(5)
    assert [elementwise.mul(x, 0.5).dtype for _ in range(3)] == [torch.float32] * 3
    torch.set_default_dtype(torch.bfloat16)
    try:
        assert elementwise.mul(x, 0.5).dtype == torch.bfloat16
    finally:
        torch.set_default_dtype(torch.float32)
    assert len(taken) == 1


@every_random_op
def test_each_call_draws_anew(op):
    arguments = qkv("cpu", length=20)
    third, fourth = [op(**arguments) for _ in range(4)][2:]
    assert not torch.equal(third, fourth)


@pytest.mark.parametrize("sequence", [list, tuple])
def test_a_gradient_may_be_wanted_later(sequence, taken):
    parts = {name: sequence(tensors) for name, tensors in merge_parts("cpu", length=4).items()}
    for _ in range(3):
        attn_mlir.merge(**parts)
    parts["lses"][1].requires_grad_()
    assert all(result.requires_grad for result in attn_mlir.merge(**parts))
    assert len(taken) == 1


def test_a_gradient_may_be_wanted_later_for_an_option(taken):
    arguments = planned("cpu")
    for _ in range(3):
        attn_mlir.indexed_neighborhood(**arguments)
    arguments["bias"].requires_grad_()
    assert attn_mlir.indexed_neighborhood(**arguments)[0].requires_grad
    assert len(taken) == 1


@pytest.mark.parametrize("earlier_calls", [0, 3])
@pytest.mark.parametrize("offset", [0, 1])
@each_device
def test_a_view_of_freed_storage_is_refused(
    device: str, offset: int, earlier_calls: int, taken: list[None]
) -> None:
    """FSDP frees parameters so. The address of a view is then its offset."""
    q, k, v = (x[offset : offset + 1] for x in qkv(device, length=9).values())
    for _ in range(earlier_calls):
        attn_mlir.dense(q, k, v)
    k.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=r"its data is null|storage has been freed"):
        attn_mlir.dense(q, k, v)
    assert len(taken) == (earlier_calls > 0)


def test_a_list_that_holds_itself_is_an_error():
    window = [1]
    window.append(window)
    with pytest.raises(TypeError, match="each bound of window must be an integer"):
        attn_mlir.dense(**qkv("cpu", length=4), window=window)


def test_no_tensor_is_kept_alive(taken):
    arguments = qkv("cpu", length=4)
    tensors = tree_leaves([arguments, [attn_mlir.dense(**arguments) for _ in range(3)]])
    references = list(map(weakref.ref, tensors))
    del arguments, tensors
    assert [reference() for reference in references] == [None] * 6
    assert len(taken) == 1


@each_device
def test_results_are_like_any_other_tensors(device, taken):
    arguments = qkv(device, length=4)
    *_, out = (attn_mlir.dense(**arguments) for _ in range(3))
    with torch.inference_mode():
        inferred = attn_mlir.dense(**arguments)
    assert (out.is_inference(), inferred.is_inference()) == (False, True)
    assert out.untyped_storage().resizable()
    assert out.device == arguments["q"].device
    assert len(taken) == 2


@pytest.mark.gpu
def test_results_stay_on_their_gpu_while_another_is_current(taken, monkeypatch):
    arguments = qkv("cuda", length=4)
    *_, expected = (attn_mlir.skip_list(**arguments) for _ in range(2))
    monkeypatch.setattr(_tensors, "_current_gpu", lambda: 1)
    monkeypatch.setattr(_tensors, "_guards", None)
    assert_same(attn_mlir.skip_list(**arguments), expected)
    assert len(taken) == 1


@pytest.mark.parametrize("granted", [0, 1, 2])
def test_memory_may_run_out(granted, taken, monkeypatch):
    """The call has two results and a workspace."""
    empty, left = _tensors._empty, [math.inf]

    def empty_while_any_is_left(*layout):
        left[0] -= 1
        if left[0] < 0:
            raise torch.OutOfMemoryError("none is left")
        return empty(*layout)

    monkeypatch.setattr(_tensors, "_empty", empty_while_any_is_left)
    arguments = qkv("cpu", length=4)
    *_, expected = (attn_mlir.skip_list(**arguments) for _ in range(2))
    left[0] = granted
    with pytest.raises(torch.OutOfMemoryError, match="none is left"):
        attn_mlir.skip_list(**arguments)
    left[0] = 3
    assert_same(attn_mlir.skip_list(**arguments), expected)
    assert len(taken) == 1


def test_shortcuts_are_bounded(taken, monkeypatch):
    monkeypatch.setattr(shortcuts, "_MAX_SHORTCUTS", 3)
    for length in range(1, 9):
        for _ in range(3):
            attn_mlir.dense(**qkv("cpu", length=length))
        assert len(shortcuts._shortcuts) <= 3
    assert len(taken) == 8


@each_device
def test_eight_threads_find_and_take_the_same_shortcuts(device, monkeypatch):
    """Each has its own inputs for every op, and on a GPU its own stream."""
    sizes = {"heads": 2, "length": 20}
    jobs = [[(op, make(device, **sizes)) for op, make in CALLS.values()] for _ in range(8)]
    expected = [[op(**arguments) for op, arguments in own] for own in jobs]
    forget_calls(monkeypatch)
    start = threading.Barrier(len(jobs))
    is_gpu = device == "cuda"
    wait = torch.cuda.synchronize if is_gpu else lambda: None

    def work(own):
        start.wait()
        with torch.cuda.stream(torch.cuda.Stream()) if is_gpu else contextlib.nullcontext():
            return [[op(**arguments) for op, arguments in own] for _ in range(3)]

    wait()
    with ThreadPoolExecutor(len(jobs)) as pool:
        found = list(pool.map(work, jobs))
    wait()
    assert_same(found, [[own] * 3 for own in expected])
