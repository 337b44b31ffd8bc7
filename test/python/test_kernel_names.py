"""A profiler shows which op a kernel belongs to, and what it does there."""

import re

import pytest
import torch

import attn_mlir
from calls import both_passes, forget_modules, qkv


def test_kernels_are_named_after_the_op(tmp_path, monkeypatch):
    forget_modules(monkeypatch)
    monkeypatch.setenv("ATTN_DUMP_IR", str(tmp_path))
    with attn_mlir.target("sm_89"):
        attn_mlir.gumbel_noise(1, (1, 1, 2, 2))
    (level,) = tmp_path.glob("gumbel_noise-sm_89-emulated-*/*-convert-loops-to-tasks.mlir")
    names = re.findall(r"gpu\.func @(\w+)", level.read_text())
    assert names == ["attn_gumbel_noise_generic", "attn_gumbel_noise_generic_0"]


@pytest.mark.gpu
def test_the_profiler_shows_the_names():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        both_passes(attn_mlir.dense, qkv("cuda"))
        torch.cuda.synchronize()
    assert {"attn_dense_online", "attn_dense_backward"} <= {e.name for e in profile.events()}
