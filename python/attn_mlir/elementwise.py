"""PyTorch's elementwise functions, each compiled from a row of the table of scalar bodies.

They have PyTorch's arguments, broadcasting, type promotion and special values. 16-bit floats are
computed in float32 and rounded once. `__all__` lists them.
"""

import typing as _typing

from attn_mlir._ops.elementwise import function_of as _function_of
from attn_mlir._scalars import ROWS as _ROWS

__all__ = sorted(_ROWS)

globals().update({name: _function_of(row) for name, row in _ROWS.items()})

if _typing.TYPE_CHECKING:
    from torch import Tensor

    def __getattr__(name: str) -> _typing.Callable[..., Tensor]: ...
