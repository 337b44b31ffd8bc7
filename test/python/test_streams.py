"""The ops on CUDA's streams, graphs, threads and devices."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils._pytree import tree_map_only

import attn_mlir
from calls import (
    CALLS,
    DIFFERENTIABLE,
    assert_same,
    both_passes,
    each_call,
    every_random_op,
    indexed_with_options,
    qkv,
    tensors_in,
)
from checks import check_dense

pytestmark = pytest.mark.gpu


@torch.no_grad()
def overwrite(arguments, others):
    for tensor, other in zip(tensors_in(arguments), tensors_in(others), strict=True):
        tensor.copy_(other)


def captured(function):
    """A graph of `function`, and the results that each replay overwrites."""
    function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = function()
    return graph, results


def assert_alike(results, expected):
    """Equal but for the order of the atomic sums in backward."""
    assert_same(results[0], expected[0])
    for found, wanted in zip(results[1], expected[1], strict=True):
        assert (found - wanted).float().norm() <= 1e-3 * wanted.float().norm()


@each_call(*CALLS)
def test_a_cuda_graph_reads_its_inputs_anew(op, make):
    arguments = make("cuda")
    graph, results = captured(lambda: op(**arguments))
    for _ in range(3):
        overwrite(arguments, make("cuda"))
        graph.replay()
        assert_same(results, op(**arguments))


@each_call(*DIFFERENTIABLE, "deformable_tensors", "points_numbers", "elementwise")
def test_a_cuda_graph_holds_both_passes(op, make):
    arguments = make("cuda")
    graph, results = captured(lambda: both_passes(op, arguments))
    for _ in range(3):
        overwrite(arguments, make("cuda"))
        graph.replay()
        assert_alike(results, both_passes(op, arguments))


def test_a_plan_serves_a_graph_and_an_eager_call_before_the_first_replay():
    """A reverse half that is built during the capture holds nothing yet."""
    arguments = indexed_with_options("cuda")
    expected = both_passes(attn_mlir.indexed_neighborhood, arguments)
    arguments["members"] = attn_mlir.plan_members(arguments["members"], arguments["k"].shape[2])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = both_passes(attn_mlir.indexed_neighborhood, arguments)
    assert_same(both_passes(attn_mlir.indexed_neighborhood, arguments), expected)
    graph.replay()
    assert_same(results, expected)


@every_random_op
def test_each_replay_draws_new_noise_and_backward_shares_it(op):
    arguments = qkv("cuda")
    graph, results = captured(lambda: both_passes(op, arguments))
    torch.manual_seed(1)
    expected = [both_passes(op, arguments) for _ in range(3)]
    torch.manual_seed(1)
    for eager, other in zip(expected, [*expected[1:], expected[0]], strict=True):
        graph.replay()
        assert_alike(results, eager)
        assert not torch.equal(results[0][0], other[0][0])


@every_random_op
@pytest.mark.parametrize("seed", [None, 5])
def test_a_seed_never_waits_for_the_device(op, seed):
    arguments = {**qkv("cuda"), "seed": seed}
    expected, _ = both_passes(op, arguments)
    torch.cuda.set_sync_debug_mode("error")
    try:
        results, _ = both_passes(op, arguments)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.equal(results[0], expected[0]) == (seed is not None)


@each_call(*DIFFERENTIABLE, "elementwise")
def test_a_side_stream_orders_backward(op, make):
    arguments, later = make("cuda"), make("cuda")
    expected = both_passes(op, later)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        overwrite(arguments, later)
        results = both_passes(op, arguments)
    torch.cuda.synchronize()
    assert_alike(results, expected)


@each_call(*CALLS)
def test_a_side_stream_orders_the_call(op, make):
    arguments, later = make("cuda"), make("cuda")
    expected = op(**later)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # A launch on any other stream would run during the sleep, and read the old inputs.
        torch.cuda._sleep(50_000_000)
        overwrite(arguments, later)
        results = op(**arguments)
    torch.cuda.synchronize()
    assert_same(results, expected)


def test_a_thread_that_has_never_used_cuda():
    arguments = qkv("cuda")
    expected = attn_mlir.dense(**arguments)
    with ThreadPoolExecutor(1) as pool:
        assert_same(pool.submit(attn_mlir.dense, **arguments).result(), expected)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_call_follows_its_tensors_to_another_gpu():
    q, k, v = qkv("cuda:1").values()
    with torch.cuda.device(0):
        check_dense(q, k, v)
        assert torch.cuda.current_device() == 0
        with pytest.raises(ValueError, match="k must be on q's device cuda:1, got cuda:0"):
            attn_mlir.dense(q, k.to("cuda:0"), v)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@each_call(*CALLS)
def test_every_op_follows_its_tensors_to_another_gpu(op, make):
    arguments = make("cuda:1")
    with torch.cuda.device(0):
        results = op(**arguments)
    with torch.cuda.device(1):
        assert_same(results, op(**arguments))


@pytest.mark.usefixtures("_repeatable")
def test_eight_threads_on_eight_streams():
    jobs = [(CALLS[name][0], CALLS[name][1]("cuda")) for name in DIFFERENTIABLE]
    torch.cuda.synchronize()
    start = threading.Barrier(8)

    def work(first):
        """Each thread starts with another op, and all of them reach every one."""
        start.wait()
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            turns = [(first + turn) % len(jobs) for turn in range(5 * len(jobs))]
            copies = [tree_map_only(torch.Tensor, torch.clone, arguments) for _, arguments in jobs]
            results = [(n, both_passes(jobs[n][0], copies[n])) for n in turns]
        stream.synchronize()
        return results

    with ThreadPoolExecutor(8) as pool:
        found = [each for results in pool.map(work, range(8)) for each in results]
    expected = [both_passes(*job) for job in jobs]
    for n, results in found:
        assert_same(results, expected[n])
