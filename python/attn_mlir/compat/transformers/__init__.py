"""Hugging Face transformers: an attention backend, and a patch for the layers that have none."""

import functools
import sys
from typing import Any

from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel

from attn_mlir import _pickling
from attn_mlir.compat.transformers._attention import attention
from attn_mlir.compat.transformers._describe import describe_mask
from attn_mlir.compat.transformers._patch import has_layers_to_patch, patch, waive_natten

__all__ = ["patch", "register"]

_NAME = "attn_mlir"


def register() -> None:
    """Makes `attn_implementation="attn_mlir"` work, and lets DiNAT be built without NATTEN."""
    AttentionInterface.register(_NAME, attention)
    AttentionMaskInterface.register(_NAME, describe_mask)
    _refuse_models_without_backends()
    waive_natten()


@functools.cache
def _refuse_models_without_backends() -> None:
    """transformers lets any model take a registered name, even one that would then ignore it."""
    choose = PreTrainedModel.get_correct_attn_implementation

    @functools.wraps(choose)
    def checked(model: Any, requested_attention: str | None, *args: Any, **kwargs: Any) -> Any:
        if requested_attention == _NAME and _ignores_backends(type(model)):
            raise ValueError(
                f"attn_implementation={_NAME!r} needs a model that uses the attention interface "
                f"of transformers, got {type(model).__name__}"
            )
        return choose(model, requested_attention, *args, **kwargs)

    PreTrainedModel.get_correct_attn_implementation = checked


def _ignores_backends(kind: Any) -> bool:
    # The test reads the class's source, and so would wrongly fail a class from a notebook.
    if not kind.__module__.startswith("transformers") or kind._can_set_attn_implementation():
        return False
    return not has_layers_to_patch(sys.modules[kind.__module__])


_pickling.name_publicly(globals())
