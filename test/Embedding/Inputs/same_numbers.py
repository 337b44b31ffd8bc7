"""Fails unless two matrices that mlir-runner printed agree to its six digits."""

import ast
import sys
from pathlib import Path

import numpy as np

first, second = (
    np.array(ast.literal_eval(Path(name).read_text().partition("data =")[2].strip()))
    for name in sys.argv[1:]
)
assert first.std() > 0.1
np.testing.assert_allclose(second, first, rtol=2e-5, atol=2e-5)
