"""Several processes give the results and gradients of one. sharded.py holds the checks."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import attn_mlir


@pytest.mark.parametrize(
    ("device", "processes"),
    [("cpu", 2), ("cpu", 3), pytest.param("cuda", 1, marks=pytest.mark.gpu)],
)
def test_processes_agree_with_one(device, processes):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    command += [Path(__file__).with_name("sharded.py"), device]
    local = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    output = subprocess.check_output(command, env=os.environ | local, text=True, timeout=600)
    assert output.count("passed") == processes


def test_a_process_group_is_needed():
    x = torch.ones(1, 1, 4, 8)
    with pytest.raises(RuntimeError, match="init_process_group"):
        attn_mlir.distributed.ring(x, x, x)
