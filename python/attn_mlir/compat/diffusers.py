"""Skip lists in the self-attention of a Wan transformer from diffusers."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from attn_mlir import distributed
from attn_mlir._ops import checks
from attn_mlir._ops.dense import dense
from attn_mlir._pickling import NeverPickled
from attn_mlir._skip.attention import SkipListAttention, share_skipped

__all__ = ["SkipLists", "enable_skip_lists"]


def enable_skip_lists(
    model: nn.Module,
    *,
    threshold: float = -10.0,
    refresh_every: int | None = None,
    dense_steps: int = 1,
) -> "SkipLists":
    """Gives each self-attention layer of `model`, such as `pipe.transformer`, its own skip lists.

    Calls within one timestep are separate guidance branches. A rising timestep, or a call after one
    that did not finish, starts a new generation.

    Args:
        threshold: as for `SkipListAttention`.
        refresh_every: likewise.
        dense_steps: this many timesteps of each generation use dense attention and write no list.
    """
    checks.require_integer("dense_steps", dense_steps)
    if dense_steps < 0:
        raise ValueError(f"dense_steps must be at least 0, got {dense_steps}")
    modules = _self_attention_in(model)
    layers = {name: SkipListAttention(threshold, refresh_every) for name in modules}
    return SkipLists(model, layers, dense_steps)


def _self_attention_in(model: nn.Module) -> dict[str, Any]:
    """By the names of their classes, since each variant of Wan has its own copy of those."""
    if not isinstance(model, nn.Module):
        found = type(model).__name__
        raise TypeError(f"model must be a Wan transformer, such as pipe.transformer, got a {found}")
    modules: dict[str, Any] = {
        name: module
        for name, module in model.named_modules()
        if type(module).__name__ == "WanAttention" and not module.is_cross_attention
    }
    if not modules or not hasattr(model, "condition_embedder"):
        raise ValueError(f"model must be a Wan transformer, got a {type(model).__name__}")
    for name, module in modules.items():
        kind = type(module.processor)
        if kind is _Processor:
            raise ValueError("model already has skip lists; call remove() on their handle first")
        if kind.__name__ != "WanAttnProcessor" or not kind.__module__.startswith("diffusers."):
            raise ValueError(
                f"{name} must have diffusers' own WanAttnProcessor, whose work is taken over, "
                f"got a {kind.__module__}.{kind.__name__}"
            )
    return modules


class SkipLists(NeverPickled):
    """What `enable_skip_lists` returns.

    Attributes:
        layers: the `SkipListAttention` of each module, by its name. Branches count from 0.
    """

    _REFUSAL = (
        "a model with skip lists cannot be pickled; call remove() on their handle first, or "
        "use save_pretrained"
    )

    def __init__(
        self, model: nn.Module, layers: dict[str, SkipListAttention], dense_steps: int
    ) -> None:
        self.layers, self._dense_steps = layers, dense_steps
        self._call = _Call()
        self._modules: list[Any] = [model.get_submodule(name) for name in layers]
        for module, layer in zip(self._modules, layers.values(), strict=True):
            module.set_processor(_Processor(module.processor, layer, self._call))
        self._hooks = [
            model.register_forward_pre_hook(self._begin, with_kwargs=True),
            model.register_forward_hook(self._finish),
        ]
        self.reset()

    def reset(self) -> None:
        """Makes the next call the first of a generation."""
        self._timestep, self._step, self._branch = math.inf, -1, 0
        self._call.is_running = False
        for layer in self.layers.values():
            layer.reset()

    def sparsity(self) -> float:
        """The share of tiles that this process's lists leave out, over all layers and branches."""
        return share_skipped(state for layer in self.layers.values() for state in layer._in_use())

    def remove(self) -> None:
        """Gives the model its own attention back, and frees the lists."""
        for hook in self._hooks:
            hook.remove()
        for module in self._modules:
            if isinstance(module.processor, _Processor):
                module.set_processor(module.processor.original())
        self.layers, self._modules = {}, []

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _begin(self, model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        timesteps = args[1] if len(args) > 1 else kwargs.get("timestep")
        checks.require_tensor("timestep", timesteps)
        # Wan 2.2 has one for each token, which is 0 in the frames that are given.
        timestep = float(timesteps.max())  # type: ignore[union-attr]
        if math.isnan(timestep):
            raise ValueError(f"timestep must be a number, got {timestep}")
        if timestep > self._timestep or self._call.is_running:
            self.reset()
        if timestep == self._timestep:
            self._branch += 1
        else:
            self._timestep, self._step, self._branch = timestep, self._step + 1, 0
        self._call.is_running = True
        self._call.branch = None if self._step < self._dense_steps else self._branch

    def _finish(self, model: nn.Module, args: tuple[Any, ...], output: object) -> None:
        self._call.is_running = False


class _Call:
    """What the processors need to know of the model's current call."""

    def __init__(self) -> None:
        self.is_running = False
        self.branch: int | None = None
        """None on a dense step."""


class _Processor(NeverPickled):
    """Stands in for `WanAttnProcessor` in self-attention."""

    # A block of the model can be pickled without the hooks that lead to the handle.
    _REFUSAL = SkipLists._REFUSAL

    def __init__(self, original: Any, layer: SkipListAttention, call: _Call) -> None:
        self._original, self._layer, self._call = original, layer, call
        # `enable_parallelism` sets this, and shards the tokens whether or not it is heeded.
        self._parallel_config = getattr(original, "_parallel_config", None)

    def original(self) -> Any:
        self._original._parallel_config = self._parallel_config
        return self._original

    def __call__(
        self,
        attn: Any,
        hidden_states: Tensor,
        encoder_hidden_states: Tensor | None = None,
        attention_mask: Tensor | None = None,
        rotary_emb: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        if encoder_hidden_states is not None or attention_mask is not None:
            raise ValueError(
                "encoder_hidden_states and attention_mask must be None in self-attention with skip "
                "lists, got a tensor"
            )
        if not self._call.is_running:
            raise RuntimeError(
                "attention with skip lists must run inside model(...), which tells it the "
                "timestep, and so not under model.forward(...) or gradient checkpointing"
            )
        if attn.fused_projections:
            q, k, v = attn.to_qkv(hidden_states).chunk(3, 2)
        else:
            q, k, v = (project(hidden_states) for project in (attn.to_q, attn.to_k, attn.to_v))
        q, k, v = (x.unflatten(2, (attn.heads, -1)) for x in (attn.norm_q(q), attn.norm_k(k), v))
        if rotary_emb is not None:
            q, k = _rotate(q, *rotary_emb), _rotate(k, *rotary_emb)

        out = self._attend(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2))
        out = out.transpose(1, 2).flatten(2)
        for layer in attn.to_out:
            out = layer(out)
        return out

    def _attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        attend: Callable[..., Tensor] = dense
        if self._call.branch is not None:
            attend = functools.partial(self._layer, branch=self._call.branch)
        config = getattr(self._parallel_config, "context_parallel_config", None)
        if config is None:
            return attend(q, k, v)

        # A list needs whole sequences, so a ring's processes exchange heads too.
        group = config._flattened_mesh.get_group()
        is_even = not (config.ulysses_anything or getattr(config, "ring_anything", False))
        lengths = [q.shape[2]] * group.size() if is_even else None
        out: Tensor = distributed.exchange(attend, q, k, v, group=group, lengths=lengths)
        return out


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Turns each pair of channels by its angle. The tables hold each value twice."""
    real, imaginary, cos, sin = x[..., ::2], x[..., 1::2], cos[..., ::2], sin[..., ::2]
    turned = real * cos - imaginary * sin, real * sin + imaginary * cos
    return torch.stack([part.to(x.dtype) for part in turned], -1).flatten(-2)
