"""The places where tests run, their markers, and the kernel cache that they share."""

import fcntl
import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import torch

import attn_mlir
from calls import deterministic
from places import PLACES, RUNS_WIDE, deal_cases, skip_unless_gpu_runs

pytest.register_assert_rewrite(
    "checks", "define_checks", "gradients", "neighborhood_checks", "serving_checks"
)


def pytest_configure(config):
    for marker in (
        "gpu(target): needs a GPU that runs the target; `-k cuda` selects these too",
        "memcheck: a few tests that reach every kind of kernel",
        "too_large_to_emulate: skipped in the emulator",
        "wide: too slow for every run, so it needs a GPU or ATTN_TEST_WIDE=1",
    ):
        config.addinivalue_line("markers", marker)

    # The workers of pytest-xdist start later, and so inherit the folder.
    if "ATTN_CACHE_DIR" not in os.environ:
        cache = os.environ["ATTN_CACHE_DIR"] = tempfile.mkdtemp(prefix="attn-cache-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))

    # Which compilations are slow enough to be logged depends on the machine's load.
    logging.getLogger("attn_mlir.compile").setLevel(logging.ERROR)

    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    torch.set_num_threads(max(1, torch.get_num_threads() // workers))


def pytest_itemcollected(item):
    if item.get_closest_marker("gpu"):
        item.extra_keyword_matches.add("cuda")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    deal_cases(items)


def pytest_runtest_setup(item):
    for marker in item.iter_markers("gpu"):
        skip_unless_gpu_runs(*marker.args)


def pytest_terminal_summary(terminalreporter):
    """Prints what tests have measured with `record_property`."""
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            if report.user_properties:
                figures = ", ".join(f"{name} {value}" for name, value in report.user_properties)
                terminalreporter.write_line(f"{report.head_line}: {figures}")


@pytest.fixture(params=PLACES)
def device(request):
    """The device for a test's tensors. The test runs once in each place, under its target."""
    place = request.param
    if place.is_emulated and request.node.get_closest_marker("too_large_to_emulate"):
        pytest.skip("too large for the emulator")
    is_wide = request.node.get_closest_marker("wide")
    if is_wide and place.device == "cpu" and not RUNS_WIDE:
        pytest.skip("needs a GPU or ATTN_TEST_WIDE=1")
    with attn_mlir.target(place.target):
        yield place.device


@pytest.fixture
def form(request):
    """The form of backward. A test takes it as an indirect parameter."""
    with deterministic({"default": False, "deterministic": True}[request.param]):
        yield


@pytest.fixture
def takes_gigabytes():
    """Other workers share the GPU, so such tests take turns and give their memory back."""
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
        torch.cuda.empty_cache()


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def _repeatable():
    """Lets a test compare gradients bit for bit."""
    with deterministic():
        yield


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    yield
    if "torch._dynamo" in sys.modules and torch._dynamo.utils.counters:
        torch.compiler.reset()
        torch._dynamo.utils.counters.clear()
