"""Attention variants compiled by MLIR.

`compile` and `target` also work without PyTorch. The other functions are PyTorch ops, and the
package `attn_mlir.compat` offers them under other libraries' names.
"""

import importlib.util as _importlib
import typing as _typing

from attn_mlir import _pickling
from attn_mlir._compile import compile as compile
from attn_mlir._target import target as target

__all__ = ["compile", "target"]

_OPS = (
    "MemberPlan",
    "SkipListAttention",
    "TilePlan",
    "Variant",
    "decode",
    "define",
    "deformable",
    "deformable_points",
    "dense",
    "distributed",
    "elementwise",
    "gumbel",
    "gumbel_noise",
    "indexed_neighborhood",
    "merge",
    "nearest4",
    "neighborhood",
    "plan_members",
    "skip_list",
    "varlen",
)

# The ops are registered on import, so that a graph which this release exported can be loaded.
if _typing.TYPE_CHECKING or _importlib.find_spec("torch"):
    from attn_mlir import distributed as distributed
    from attn_mlir import elementwise as elementwise
    from attn_mlir._ops.decode import decode as decode
    from attn_mlir._ops.deformable import deformable as deformable
    from attn_mlir._ops.deformable_points import deformable_points as deformable_points
    from attn_mlir._ops.dense import dense as dense
    from attn_mlir._ops.gumbel import gumbel as gumbel
    from attn_mlir._ops.gumbel import gumbel_noise as gumbel_noise
    from attn_mlir._ops.indexed import indexed_neighborhood as indexed_neighborhood
    from attn_mlir._ops.indexed_plan import MemberPlan as MemberPlan
    from attn_mlir._ops.indexed_plan import plan_members as plan_members
    from attn_mlir._ops.merge import merge as merge
    from attn_mlir._ops.nearest4 import nearest4 as nearest4
    from attn_mlir._ops.neighborhood import neighborhood as neighborhood
    from attn_mlir._ops.skip_list import skip_list as skip_list
    from attn_mlir._ops.tile_plan import TilePlan as TilePlan
    from attn_mlir._ops.varlen import varlen as varlen
    from attn_mlir._skip.attention import SkipListAttention as SkipListAttention
    from attn_mlir._variants.define import Variant as Variant
    from attn_mlir._variants.define import define as define

    __all__ += _OPS
else:

    def __getattr__(name: str) -> _typing.NoReturn:
        if name in _OPS:
            raise AttributeError(f"attn_mlir.{name} needs PyTorch, which is not installed")
        raise AttributeError(f"module 'attn_mlir' has no attribute {name!r}")


_pickling.name_publicly(globals())
