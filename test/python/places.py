"""Where a numerics test runs: on `cpu`, and on each GPU target in the emulator and on a GPU."""

from typing import NamedTuple

import pytest
import torch

GPU_TARGETS = ("sm_89", "sm_90a")


class Place(NamedTuple):
    target: str
    device: str

    @property
    def is_emulated(self):
        return self.target != "cpu" and self.device == "cpu"


PLACES = [
    pytest.param(Place("cpu", "cpu"), id="cpu"),
    *(pytest.param(Place(name, "cpu"), id=f"{name}_emulated") for name in GPU_TARGETS),
    *(
        pytest.param(Place(name, "cuda"), id=f"{name}_cuda", marks=pytest.mark.gpu(name))
        for name in GPU_TARGETS
    ),
]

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
    if not {"sm_89": capability >= (8, 0), "sm_90a": capability == (9, 0)}[target]:
        pytest.skip(f"the {torch.cuda.get_device_name()} cannot run {target}")
