"""Where a numerics test runs: on `cpu`, and on each GPU target in the emulator and on a GPU."""

import os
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


def skip_unless_gpu_runs(target="sm_89"):
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    capability = torch.cuda.get_device_capability()
    only = {"sm_90a": (9, 0), "sm_100a": (10, 0)}
    if not (capability == only[target] if target in only else capability >= (8, 0)):
        pytest.skip(f"the {torch.cuda.get_device_name()} cannot run {target}")
