"""One package for many releases of PyTorch.

An eager call is quick because it uses private names, which any release may drop or change. So each
use is tried once, on import, and gives way to a slower one that is public.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

_F = TypeVar("_F", bound=Callable[..., Any])


def if_it_passes(trial: Callable[[Any], bool], otherwise: Callable[..., Any]) -> Callable[[_F], _F]:
    """Keeps the decorated function if `trial` of it is true, and does not raise."""

    def choose(function: _F) -> _F:
        try:
            passes = trial(function)
        except Exception:
            passes = False
        return function if passes else cast(_F, otherwise)

    return choose
