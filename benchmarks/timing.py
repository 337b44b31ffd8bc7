"""Times functions side by side.

A GPU's clock depends on what it has just run, so functions take turns in a shuffled order, and each
gets the median of its turns.
"""

import random
import statistics
import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import torch

Functions = Mapping[str, Callable[[], Any]]

ROUNDS = 7
TURN_SECONDS = 0.025
HOST_CALLS = 100
WALL_CALLS = 3

LONG_SECONDS = 0.04
"""A call that takes this long is a turn by itself."""


class Timing(NamedTuple):
    seconds: float
    result: Any
    """What the timed calls returned, for the caller to check."""


@cache
def stream() -> torch.cuda.Stream:
    """The stream for all of a case, since the default one cannot be captured.

    Autograd runs backward on the stream of the forward op, and waits for that on which each input
    was first used. A backward pass is captured alone only if those are the stream of the capture.
    """
    return torch.cuda.Stream()


def device_times(functions: Functions, rounds: int = ROUNDS) -> dict[str, Timing]:
    """The GPU's time for one call of each function, with a cold L2 cache and without the host."""
    l2_bytes = torch.cuda.get_device_properties().L2_cache_size
    flush = torch.empty(4 * l2_bytes, dtype=torch.uint8, device="cuda")
    graphs = {name: _Graph(function, flush) for name, function in functions.items()}
    seconds = _take_turns({name: graph.turn for name, graph in graphs.items()}, rounds)
    return {name: Timing(seconds[name], graph.result) for name, graph in graphs.items()}


def host_times(functions: Functions) -> dict[str, Timing]:
    """The host's time to queue one eager call of each function."""
    results = {name: function() for name, function in functions.items()}
    turns = {name: partial(_host_turn, function) for name, function in functions.items()}
    seconds = _take_turns(turns, ROUNDS)
    return {name: Timing(seconds[name], results[name]) for name in functions}


def wall_times(functions: Functions) -> dict[str, float]:
    """The time of one eager call of each function, if it waits and so cannot be captured."""
    for function in functions.values():
        function()
    turns = {name: partial(_wall_turn, function) for name, function in functions.items()}
    return _take_turns(turns, ROUNDS)


class _Graph:
    """One call, captured as a CUDA graph."""

    def __init__(self, function: Callable[[], Any], flush: torch.Tensor) -> None:
        function()  # Compiling and loading cannot be captured.
        self._flush = flush
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream()):
            self.result = function()
        self._replays = 1
        if self._replay(1) < LONG_SECONDS:
            self._replays = min(max(round(TURN_SECONDS / self._replay(3)), 3), 100)

    def turn(self) -> float:
        return self._replay(self._replays)

    def _replay(self, count: int) -> float:
        spans = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
        for start, end in spans:
            self._flush.zero_()
            start.record()
            self._graph.replay()
            end.record()
        torch.cuda.synchronize()
        return statistics.median(float(start.elapsed_time(end)) for start, end in spans) / 1e3


def _host_turn(function: Callable[[], Any]) -> float:
    # So few calls fit in the driver's queue, and none waits for the GPU.
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(HOST_CALLS):
        function()
    return (time.perf_counter() - start) / HOST_CALLS


def _wait_for_any_gpu() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def _wall_turn(function: Callable[[], Any]) -> float:
    _wait_for_any_gpu()
    start = time.perf_counter()
    for _ in range(WALL_CALLS):
        function()
    _wait_for_any_gpu()
    return (time.perf_counter() - start) / WALL_CALLS


def _take_turns(turns: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in turns}
    order = list(turns)
    shuffler = random.Random(0)
    for _ in range(rounds):
        for name in order:
            samples[name].append(turns[name]())
        shuffler.shuffle(order)
    return {name: statistics.median(values) for name, values in samples.items()}
