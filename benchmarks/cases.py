"""The cases by name. Each gives one row of figures."""

from collections.abc import Callable, Sequence
from functools import partial

import torch

from . import dense, overhead, skip_list

Case = Callable[[], dict[str, float]]

DENSE_SHAPES = [
    (64, 8192, False),
    (128, 1024, False),
    (128, 8192, False),
    (128, 8192, True),
    (256, 8192, False),
]


def all_cases(peers: Sequence[str]) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for dim, length, causal in DENSE_SHAPES:
        name = f"dense/d{dim}-l{length}" + ("-causal" if causal else "")
        cases[name] = partial(dense.against_peers, dim, length, causal, peers)
    for reach in (6, 4, 2):
        cases[f"skip/video-reach{reach}"] = partial(skip_list.video, reach)
    cases["skip/nothing"] = skip_list.nothing_skipped
    for width in (1024, 4096):
        cases[f"band/width{width}"] = partial(dense.band, width)
    for option in dense.OPTIONS:
        cases[f"option/{option}"] = partial(dense.option, option)
    cases["host/eager-call"] = overhead.eager_call
    cases["host/first-call"] = overhead.first_call
    return cases


def run_seeded(case: Case) -> dict[str, float]:
    """A case has the same inputs whichever others run before it."""
    torch.manual_seed(0)
    return case()


def describe_machine() -> dict[str, str] | None:
    """None where there is no GPU."""
    if not torch.cuda.is_available():
        return None
    return {
        "gpu": torch.cuda.get_device_name(),
        "torch": str(torch.__version__),
        "cudnn": str(torch.backends.cudnn.version()),
    }
