"""Devices, markers and the kernel cache that all the Python tests share."""

import os
import shutil
import tempfile

import pytest
import torch

pytest.register_assert_rewrite("checks")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a Hopper GPU; `-k cuda` selects these too")
    config.addinivalue_line("markers", "memcheck: a few tests that reach every kind of kernel")

    # The workers of pytest-xdist start later, and so inherit the folder.
    if "ATTN_CACHE_DIR" not in os.environ:
        cache = os.environ["ATTN_CACHE_DIR"] = tempfile.mkdtemp(prefix="attn-cache-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))

    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    torch.set_num_threads(max(1, torch.get_num_threads() // workers))


def pytest_itemcollected(item):
    if item.get_closest_marker("gpu"):
        item.extra_keyword_matches.add("cuda")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        if not torch.cuda.is_available():
            pytest.skip("no GPU")
        if torch.cuda.get_device_capability() != (9, 0):
            pytest.skip(f"{torch.cuda.get_device_name()} is not a Hopper GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
