"""A mask as its rule, which travels through a model in place of a tensor `[B,1,Lq,Lk]`."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from attn_mlir.compat._routes import Offsets


@dataclasses.dataclass(eq=False)
class Mask:
    """A key is visible if every field says so.

    A few models compute with their mask. To them this is the tensor that eager attention takes,
    which they then pass on.
    """

    ndim: ClassVar[int] = 4

    shape: torch.Size
    dtype: torch.dtype
    device: torch.device
    causal: bool = False
    window: tuple[int, int] | None = None
    used: int | None = None
    """How many leading keys there are, if a cache has room for more. The queries are their last."""
    visible: Tensor | None = None
    """bool; broadcasts to the scores of the keys that are used."""

    # Each of these says the same as `visible`, in the terms of a faster op.
    lengths: Tensor | None = None
    offsets: Offsets | None = None
    align: str = "bottom_right"
    """Of the sequences of `offsets`."""

    segments: Tensor | None = None
    """`[B,L]`, the packed sequence of each token. It stands in for `visible`, which is large."""

    def shown(self) -> Tensor | None:
        """What is visible, but for `causal`, `window` and `used`."""
        if self.segments is None:
            return self.visible
        return self.segments[:, None, :, None] == self.segments[:, None, None]

    def additive(self) -> Tensor:
        """0 where a key is visible, and the type's lowest value elsewhere."""
        queries, keys = self.shape[2:]
        used = keys if self.used is None else self.used
        visible = torch.ones(queries, used, dtype=torch.bool, device=self.device)
        if self.causal:
            visible = visible.tril(used - queries)
        if self.window is not None:
            left, right = self.window
            visible = visible.triu(used - queries - left).tril(used - queries + right)
        if (shown := self.shown()) is not None:
            visible = visible & shown
        hidden = ~torch.nn.functional.pad(visible, (0, keys - used))
        zeros = torch.zeros(self.shape, dtype=self.dtype, device=self.device)
        return zeros.masked_fill(hidden, torch.finfo(self.dtype).min)

    def contiguous(self) -> "Mask":
        """Generation calls this on the mask of a static cache."""
        return self

    def to(self, *args: Any, **kwargs: Any) -> "Mask | Tensor":
        """A model on several GPUs moves its mask from layer to layer, which leaves it a rule."""
        like = torch.empty(0, dtype=self.dtype, device=self.device).to(*args, **kwargs)
        return self.on(like.device) if like.dtype == self.dtype else self.additive().to(like)

    def on(self, device: torch.device) -> "Mask":
        if device == self.device:
            return self
        fields = tree_map_only(Tensor, lambda x: x.to(device), vars(self))
        return Mask(**fields | {"shape": self.shape, "device": device})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Tensor, name):
            raise AttributeError(f"a mask has no attribute {name!r}")
        return getattr(self.additive(), name)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = tree_map_only(Mask, Mask.additive, (args, kwargs or {}))
        return function(*args, **kwargs)


def _on_the_tensor(name: str) -> Callable[..., Any]:
    return lambda mask, *others: getattr(mask.additive(), name)(*others)


# Python looks operators up in the class, and so not through `__getattr__`.
_OPERATORS = "getitem neg add radd sub rsub mul rmul truediv eq ne lt le gt ge"
for _name in _OPERATORS.split():
    setattr(Mask, f"__{_name}__", _on_the_tensor(f"__{_name}__"))
