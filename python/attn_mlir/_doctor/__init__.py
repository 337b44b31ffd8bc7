"""`python -m attn_mlir doctor`."""
