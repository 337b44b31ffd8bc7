"""What may enter a pickle. Users keep those across releases, so they hold only public names."""

import copy
import types
from typing import Any, ClassVar, NoReturn, TypeVar

_Self = TypeVar("_Self", bound="NeverPickled")


class NeverPickled:
    """For an object whose contents any release may change. It can still be copied."""

    _REFUSAL: ClassVar[str]
    """The error, which says what to do instead."""

    def __reduce__(self) -> NoReturn:
        raise TypeError(self._REFUSAL)

    # Without these two, a copy would go through `__reduce__`.
    def __copy__(self: _Self) -> _Self:
        return self

    def __deepcopy__(self: _Self, memo: dict[int, Any]) -> _Self:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


def name_publicly(package: dict[str, Any]) -> None:
    """Makes pickles name the functions in `__all__` by the package, whose globals are given."""
    for name in package["__all__"]:
        if isinstance(package[name], types.FunctionType):
            package[name].__module__ = package["__name__"]
