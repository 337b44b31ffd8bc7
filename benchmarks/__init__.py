"""Times attn-mlir on a GPU, against what PyTorch ships. Run it as `python -m benchmarks`."""
