"""The PyTorch ops: a file for each family, and what they share."""
