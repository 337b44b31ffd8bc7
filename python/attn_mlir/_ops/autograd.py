"""The nodes that the ops add to autograd's graph."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import torch
from torch import Tensor

from attn_mlir._ops.backward import HasGradients

Launch = Callable[[tuple[Any, ...]], list[Tensor]]
"""Runs an op on these arguments, unseen by autograd."""

_SAVED = object()


def with_gradients(
    call: HasGradients, launch: Launch, backward: Callable[..., list[Tensor]]
) -> list[Tensor]:
    """The results of `call`, whose gradients the op `backward` takes on to its inputs."""
    hidden = call.prepare()
    variables = [*call.variables().values(), *call.on_request().values()]
    node: Any = _WithGradients
    return list(node.apply(call, launch, backward, hidden, *variables))


def without_gradients(name: str, arguments: tuple[Any, ...], launch: Launch) -> list[Tensor]:
    """The results of an op that has no backward op, which raise if they are differentiated."""
    tensors: list[Tensor] = []
    _take_tensors(arguments, tensors)
    node: Any = _WithoutGradients
    return list(node.apply(name, lambda: launch(arguments), *tensors))


class _WithGradients(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        call: HasGradients,
        launch: Launch,
        backward: Callable[..., list[Tensor]],
        hidden: int,
        *variables: Tensor | None,
    ) -> tuple[Tensor, ...]:
        results = launch(call.arguments())
        saved = call.save(results)
        # Checkpointing frees, and autograd guards against writes, only what is saved this way.
        tensors: list[Tensor] = []
        ctx.arguments = _take_tensors([saved, *call.arguments()], tensors)
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*call.internal(results))
        ctx.op_name, ctx.backward_op, ctx.always = call.NAME, backward, len(call.variables())
        ctx.out_type = results[0].shape, results[0].dtype
        return tuple(results[: len(results) - hidden])

    @staticmethod
    def backward(ctx: Any, out_grad: Tensor | None, *others: Tensor | None) -> Any:
        lse_grad = [grad for grad in others if grad is not None]
        if out_grad is None:
            if not lse_grad:
                return (None,) * len(ctx.needs_input_grad)
            shape, dtype = ctx.out_type
            out_grad = lse_grad[0].new_zeros(shape, dtype=dtype)

        needed = ctx.needs_input_grad[4:]
        wanted = needed[ctx.always :]
        saved, *arguments = _put_tensors(ctx.arguments, iter(ctx.saved_tensors))
        results = iter(ctx.backward_op(saved, [out_grad, *lse_grad], wanted, *arguments))
        computed = (False,) * 4 + (True,) * ctx.always + wanted
        return tuple(next(results) if is_computed else None for is_computed in computed)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> NoReturn:
        raise NotImplementedError(f"attn_mlir.{ctx.op_name} has no forward-mode derivative")


class _WithoutGradients(torch.autograd.Function):
    """Gives results a place in the graph, so that no gradient is silently lost."""

    @staticmethod
    def forward(ctx: Any, name: str, launch: Callable[[], list[Tensor]], *inputs: Tensor) -> Any:
        ctx.op_name = name
        return tuple(launch())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> NoReturn:
        forward, is_second, _ = ctx.op_name.partition("_backward")
        why = f"{forward} cannot be differentiated twice" if is_second else "it is for inference"
        raise NotImplementedError(f"attn_mlir.{ctx.op_name} has no derivative, so {why}")

    jvp = backward


# These two take a tenth of the time of PyTorch's pytrees.
def _take_tensors(value: Any, tensors: list[Tensor]) -> Any:
    """`value` with a mark in place of each tensor, which goes into `tensors`."""
    if isinstance(value, Tensor):
        tensors.append(value)
        return _SAVED
    if isinstance(value, (list, tuple)):
        return [_take_tensors(item, tensors) for item in value]
    return value


def _put_tensors(value: Any, tensors: Iterator[Tensor]) -> Any:
    if isinstance(value, list):
        return [_put_tensors(item, tensors) for item in value]
    return next(tensors) if value is _SAVED else value
