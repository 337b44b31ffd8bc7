"""The table of scalar bodies: what each elementwise op computes, as arith and math ops."""

from attn_mlir._scalars import table as table
from attn_mlir._scalars.body import Body as Body
from attn_mlir._scalars.body import Scalar as Scalar
from attn_mlir._scalars.rows import ROWS as ROWS
from attn_mlir._scalars.rows import Row as Row
