"""The public names and their parameters, which a release may add to but never break.

public_names.txt lists them. `python test/python/test_public_names.py` prints it anew.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
import torch

import attn_mlir

RESULT_TYPES = {
    "MemberPlan": [],
    "TilePlan": [],
    "Variant": ["__call__", "plan"],
    "SkipLists": ["remove", "reset", "sparsity"],
}
"""Functions make these, so that only their names and these methods are public."""

TEXT = "func.func @same(%x: tensor<1xf32>) -> tensor<1xf32> { return %x : tensor<1xf32> }"

ATTRIBUTES: dict[str, tuple[Callable[[Any], object], list[str]]] = {
    "compile": (lambda compile: compile(TEXT), ["__call__", "__getitem__", "entries"]),
    "SkipLists": (lambda kind: kind(torch.nn.Module(), {}, 1), ["layers"]),
    **{f"NeighborhoodAttention{n}D": (lambda kind: kind(8, 1, 3), ["rpb"]) for n in (1, 2, 3)},
}
"""What the manual promises that only an instance or a result shows, and how to get one."""


def public_modules(package: Any) -> Iterator[Any]:
    yield package
    for module in pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}."):
        if "._" not in module.name:
            yield from public_modules(importlib.import_module(module.name))


def parameters(function: Callable[..., Any]) -> str:
    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in given]))


def methods(kind: type) -> list[str]:
    own = {name for base in kind.__mro__ if "attn_mlir" in base.__module__ for name in vars(base)}
    return sorted(name for name in own if not name.startswith("_") or name == "__init__")


def member_of(owner: object, name: str) -> str:
    found = getattr(owner, name)
    return f"    {name}{parameters(found) if callable(found) else ''}"


def describe() -> Iterator[str]:
    for module in public_modules(attn_mlir):
        yield module.__name__
        for name in sorted(getattr(module, "__all__", [])):
            value = getattr(module, name)
            if inspect.isclass(value):
                yield f"  {name}"
                for member in RESULT_TYPES.get(name, methods(value)):
                    yield member_of(value, member)
            elif not inspect.ismodule(value):
                yield f"  {name}{parameters(value)}"
            if name in ATTRIBUTES:
                make, members = ATTRIBUTES[name]
                yield from (member_of(make(value), member) for member in members)


def test_the_list_is_up_to_date() -> None:
    pytest.importorskip("transformers")
    listed = Path(__file__).with_name("public_names.txt").read_text("utf-8")
    assert list(describe()) == listed.splitlines()


def test_a_plan_shows_nothing() -> None:
    x = torch.empty(1, 1, 8, 8, device="meta")
    causal = attn_mlir.define(mask=lambda b, h, i, j: j <= i)
    for plan in attn_mlir.plan_members(x[0].int(), 8), causal.plan(x, x):
        assert [name for name in dir(plan) if not name.startswith("_")] == []


if __name__ == "__main__":
    print(*describe(), sep="\n")
