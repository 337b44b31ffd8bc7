"""What `plan_members` saves, and that no call reads a list that is out of date."""

from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import attn_mlir
from calls import Recorder, assert_same, both_passes, each_device, require_gradients
from neighborhood_checks import INDEXED
from neighborhood_inputs import clustered, listed, scattered

pytestmark = each_device


def planned(arguments):
    plan = attn_mlir.plan_members(arguments["members"], arguments["k"].shape[2])
    return arguments | {"members": plan}


def built(recorder):
    """How many plans, and how many reverse indices."""
    names = [noted.op.name() for noted in recorder.calls]
    return names.count("attn_mlir::plan_members"), names.count("attn_mlir::reverse_members")


def layers(q, **arguments):
    for _ in range(3):
        q, lse = INDEXED.op(q, **arguments)
    return q, lse


@pytest.mark.parametrize("make_members", [clustered, scattered])
def test_a_plan_gives_the_bits_of_its_list(device, make_members):
    arguments = listed(device, make_members=make_members)
    assert_same(both_passes(INDEXED.op, planned(arguments)), both_passes(INDEXED.op, arguments))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_inference_builds_no_reverse_index_though_the_blanks_are_parameters(device, mode):
    arguments = listed(device)
    arguments |= {name: torch.nn.Parameter(arguments[name]) for name in ("blank_k", "blank_v")}
    with Recorder() as recorder, mode():
        INDEXED.op(**arguments)
        layers(**planned(arguments))
    assert built(recorder) == (2, 0)


@pytest.mark.parametrize("prepare", [dict, planned])
@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda q: None, TypeError, "q must be a torch.Tensor"),
        (lambda q: q.double(), TypeError, "q must have dtype"),
        (lambda q: q[0], ValueError, "q must have the 4 dimensions"),
        (lambda q: q[:, :, :5], ValueError, r"members must have shape \[B, Lq, M\]"),
        (lambda q: q[:, :1].expand(-1, 2**29 + 1, -1, -1), ValueError, "heads of at most"),
    ],
    ids=["none", "dtype", "rank", "length", "heads"],
)
def test_nothing_is_built_for_a_bad_q(
    device: str,
    prepare: Callable[..., dict[str, Any]],
    spoil: Callable[[torch.Tensor], object],
    error: type[Exception],
    message: str,
) -> None:
    raw = listed(device)
    require_gradients(raw)
    arguments = prepare(raw) | {"q": spoil(raw["q"])}
    with Recorder() as recorder, pytest.raises(error, match=message):
        INDEXED.op(**arguments)
    assert built(recorder) == (0, 0)


def test_constants_build_no_reverse_index(device):
    with Recorder() as recorder:
        layers(**planned(listed(device)))
    assert built(recorder) == (1, 0)


def test_the_first_forward_call_that_wants_a_gradient_builds_the_only_reverse_index(device):
    raw = listed(device)
    require_gradients(raw)
    with Recorder() as recorder:
        arguments = planned(raw)
        with torch.no_grad():
            INDEXED.op(**arguments)
        assert built(recorder) == (1, 0)
        INDEXED.op(**arguments)
        assert built(recorder) == (1, 1)
        steps = [both_passes(layers, arguments) for _ in range(2)]
    assert built(recorder) == (1, 1)
    assert_same(steps, [both_passes(layers, raw)] * 2)


def test_checkpointing_builds_no_second_reverse_index(device):
    def checkpointed(**arguments):
        return checkpoint(layers, **arguments, use_reentrant=False)

    raw = listed(device)
    with Recorder() as recorder:
        results = both_passes(checkpointed, planned(raw))
    assert built(recorder) == (1, 1)
    assert_same(results, both_passes(layers, raw))


@pytest.mark.parametrize("inside", [True, False], ids=["inside", "outside"])
def test_a_compiled_model_builds_one_reverse_index(device, inside):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def model(**arguments):
        return layers(**(planned(arguments) if inside else arguments))

    raw = listed(device)
    compiled = torch.compile(model, fullgraph=True, backend=backend)
    results = both_passes(compiled, raw if inside else planned(raw))
    assert_same(results, both_passes(layers, raw))
    [graph] = graphs
    assert sum("reverse_members" in str(node.target) for node in graph.graph.nodes) == 1


def test_a_list_that_is_edited_in_place_is_read_anew(device):
    """An edit through `data` leaves even the version counter alone."""
    arguments = listed(device)
    INDEXED.check(arguments)
    for make_members in scattered, clustered:
        arguments["members"].data.copy_(make_members(1, 70, 90, 24))
        INDEXED.check(arguments)


def test_an_edit_reaches_neither_a_plan_nor_a_backward_pass(device):
    raw = listed(device)
    variables = require_gradients(raw)
    arguments, results = planned(raw), INDEXED.op(**raw)
    expected = both_passes(INDEXED.op, raw)
    raw["members"].zero_()
    assert_same(both_passes(INDEXED.op, arguments), expected)
    grads = [x.detach().clamp(-1, 1) for x in results]
    assert_same(torch.autograd.grad(results, variables, grads), expected[1])
