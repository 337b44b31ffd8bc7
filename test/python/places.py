"""Where a numerics test runs: on `cpu`, and on each GPU target in the emulator and on a GPU."""

import os
import zlib
from collections import defaultdict
from typing import NamedTuple

import pytest
import torch

GPU_TARGETS = ("sm_89", "sm_90a", "sm_100a")

RUNS_WIDE = os.environ.get("ATTN_TEST_WIDE") == "1"


class Place(NamedTuple):
    target: str
    device: str

    @property
    def is_emulated(self):
        return self.target != "cpu" and self.device == "cpu"


_ALL_PLACES = [
    pytest.param(Place("cpu", "cpu"), id="cpu"),
    *(pytest.param(Place(name, "cpu"), id=f"{name}_emulated") for name in GPU_TARGETS),
    *(
        pytest.param(Place(name, "cuda"), id=f"{name}_cuda", marks=pytest.mark.gpu(name))
        for name in GPU_TARGETS
    ),
]

[SM_100A_EMULATED] = [place for place in _ALL_PLACES if place.id == "sm_100a_emulated"]

# A third pass through the emulator would take too long for every run.
PLACES = [place for place in _ALL_PLACES if RUNS_WIDE or place is not SM_100A_EMULATED]

on_every_target = pytest.mark.parametrize("device", _ALL_PLACES, indirect=True)

on_each_gpu_target = pytest.mark.parametrize(
    "target", [pytest.param(name, marks=pytest.mark.gpu(name)) for name in GPU_TARGETS]
)


def each_place(*, wide=(), without=()):
    """The places of a test for which some, named by their ids, would add little."""

    def marked(place):
        marks = [*place.marks, pytest.mark.wide] if place.id in wide else place.marks
        return pytest.param(*place.values, id=place.id, marks=marks)

    places = [marked(place) for place in PLACES if place.id not in without]
    return pytest.mark.parametrize("device", places, indirect=True)


def deal_cases(items):
    """Of a test with several cases, `sm_89` and `sm_90a` each emulate half. The rest become `wide`.

    A test that is marked `on_every_target` keeps them all.
    """
    tests = defaultdict(lambda: defaultdict(list))
    for item in items:
        place = item.callspec.params.get("device") if hasattr(item, "callspec") else None
        if isinstance(place, Place) and place.is_emulated and not item.get_closest_marker("wide"):
            case = item.callspec.id.replace(place.target, "")
            tests[item.nodeid.partition("[")[0]][case].append(item)
    for cases in tests.values():
        # In the order of their parameters, one target would get every causal case.
        shuffled = sorted(cases, key=lambda case: zlib.crc32(case.encode()))
        pairs = [cases[case] for case in shuffled if len(cases[case]) == 2]
        for turn, pair in enumerate(pairs if len(pairs) > 2 else []):
            pair[turn % 2].add_marker(pytest.mark.wide)


def skip_unless_gpu_runs(target="sm_89"):
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    capability = torch.cuda.get_device_capability()
    only = {"sm_90a": (9, 0), "sm_100a": (10, 0)}
    if not (capability == only[target] if target in only else capability >= (8, 0)):
        pytest.skip(f"the {torch.cuda.get_device_name()} cannot run {target}")
