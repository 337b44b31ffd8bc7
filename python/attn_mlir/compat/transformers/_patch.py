"""Puts the deformable and neighborhood ops into the layers that have no attention interface.

A layer keeps its identity, parameters and hooks, and only its class changes: to a subclass of the
same name, with another `forward`. So other models of the process stay as they are.
"""

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from torch import Tensor, nn
from transformers.models.dinat import modeling_dinat

from attn_mlir._ops import checks
from attn_mlir._ops.deformable import deformable
from attn_mlir._ops.neighborhood import neighborhood
from attn_mlir.compat.transformers._attention import refuse_weights

_Model = TypeVar("_Model", bound=nn.Module)
_Forward = Callable[..., Any]
_Shapes = Tensor | Sequence[Sequence[int]]


def patch(model: _Model) -> _Model:
    """Makes the deformable and neighborhood attention of `model` ours, in place. Returns `model`.

    Raises:
        ValueError: if it has no such layer.
    """
    if not isinstance(model, nn.Module):
        raise checks.wrong_type("model", "a torch.nn.Module", model)
    if not sum(_patch_layer(layer) for layer in model.modules()):
        raise ValueError(
            "model must have a deformable or neighborhood attention layer of transformers, got a "
            f"{type(model).__name__} with none; for softmax attention, see register()"
        )
    return model


def has_layers_to_patch(source: types.ModuleType) -> bool:
    """Whether the file that defines a model has a layer that `patch` knows."""
    return source is modeling_dinat or any(hasattr(source, name) for name in (_SAMPLER, *_CORES))


@functools.cache
def waive_natten() -> None:
    """DiNAT's constructors ask for NATTEN, which only an unpatched `forward` needs."""
    require = modeling_dinat.requires_backends

    def require_others(model: object, backends: list[str]) -> None:
        require(model, [backend for backend in backends if backend != "natten"])

    def ask_for_the_patch(*args: object) -> None:
        raise ImportError(
            "DiNAT needs NATTEN, unless you call attn_mlir.compat.transformers.patch(model)"
        )

    modeling_dinat.requires_backends = require_others
    if not modeling_dinat.is_natten_available():
        modeling_dinat.natten2dqkrpb = ask_for_the_patch


def _patch_layer(layer: Any) -> bool:
    """Whether the layer's attention is ours now, be it from an earlier call."""
    # D-FINE and its relatives keep the function in an attribute.
    core = getattr(layer, "ms_deformable_attn_core", None)
    if core is not None:
        layer.ms_deformable_attn_core = _CORES.get(core.__name__, core)
        return layer.ms_deformable_attn_core in _CORES.values()
    if isinstance(layer, _Patched):
        return True
    original: Any = type(layer)
    kind = _patched_class(original)
    if kind is None:
        return False
    layer.__class__ = kind
    # Accelerate's hooks call the method that they found.
    if "_old_forward" in vars(layer):
        layer._old_forward = types.MethodType(kind.forward, layer)
    return True


class _Patched:
    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """pickle would look for the class by its name, and find the original."""
        return _new_layer, (type(self).__bases__[1],), vars(self)


def _new_layer(original: Any) -> Any:
    kind = _patched_class(original)
    return kind.__new__(kind)


@functools.cache
def _patched_class(original: type[nn.Module]) -> Any:
    """None for a class that has no such attention."""
    forward = _new_forward(original)
    if forward is None:
        return None
    return type(original.__name__, (_Patched, original), {"forward": forward})


def _new_forward(original: type[nn.Module]) -> _Forward | None:
    if issubclass(original, modeling_dinat.NeighborhoodAttention):
        return _dinat_forward
    if any(kind.__name__ == _SAMPLER for kind in original.__mro__):
        return _sampler_forward
    forward: Any = original.forward
    if not isinstance(forward, types.FunctionType) or not _CORES.keys() & forward.__code__.co_names:
        return None
    # The layer's own code, among globals in which that function is ours. Given a `__name__`,
    # torch.compile would read the globals of the module of that name.
    scope = {name: x for name, x in forward.__globals__.items() if name != "__name__"} | _CORES
    copy = types.FunctionType(
        forward.__code__, scope, None, forward.__defaults__, forward.__closure__
    )
    copy.__kwdefaults__ = forward.__kwdefaults__
    return copy


def _levels(value: Tensor, shapes: _Shapes, locations: Tensor, weights: Tensor) -> Tensor:
    """Of Mask2Former and OneFormer."""
    return deformable(value, shapes, locations, weights).flatten(2)


def _points(
    value: Tensor,
    shapes: _Shapes,
    locations: Tensor,
    weights: Tensor,
    points: Sequence[int],
    method: str = "default",
) -> Tensor:
    """Of RT-DETRv2 and D-FINE."""
    sampling: Any = "bilinear" if method == "default" else method
    out = deformable(value, shapes, locations, weights, points=points, sampling=sampling)
    return out.flatten(2)


def _sampler_forward(
    self: nn.Module,
    value: Tensor,
    value_spatial_shapes: object,
    value_spatial_shapes_list: _Shapes,
    level_start_index: object,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int,
) -> Tensor:
    """Of Deformable DETR and its relatives. As in the original, maps lie one after another."""
    return _levels(value, value_spatial_shapes_list, sampling_locations, attention_weights)


def _dinat_forward(
    self: Any, hidden_states: Tensor, output_attentions: bool | None = False
) -> tuple[Tensor]:
    refuse_weights(output_attentions)
    if self.training and self.dropout.p != 0:
        raise ValueError(
            "attention_probs_dropout_prob must be 0 to train a patched DiNAT, since neighborhood "
            f"attention has no dropout, got {self.dropout.p}"
        )
    heads = (self.num_attention_heads, self.attention_head_size)
    q, k, v = [x(hidden_states).unflatten(3, heads) for x in (self.query, self.key, self.value)]
    out = neighborhood(q, k, v, self.kernel_size, dilation=self.dilation, position_bias=self.rpb)
    return (out.flatten(3),)


_SAMPLER = "MultiScaleDeformableAttention"
"""A layer without parameters, of which each model that uses it defines its own."""

_CORES: dict[str, _Forward] = {
    "multi_scale_deformable_attention": _levels,
    "multi_scale_deformable_attention_v2": _points,
}
"""The functions that other layers call instead, likewise."""
