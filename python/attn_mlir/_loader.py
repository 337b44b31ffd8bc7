"""The modules that this process has loaded. Each is loaded once, and stays."""

from __future__ import annotations

import threading
from collections.abc import Mapping

from attn_mlir import _cache, _native
from attn_mlir._target import Target

_modules: dict[tuple[bytes, Target], Mapping[str, _native.Handle]] = {}

# A lock for each module: threads that want the same one wait, and others compile side by side.
_locks: dict[tuple[bytes, Target], threading.Lock] = {}


def load(source: bytes, target: Target) -> Mapping[str, _native.Handle]:
    """The entries of `source`, compiled for `target`, by name."""
    key = (source, target)
    if key not in _modules:
        with _locks.setdefault(key, threading.Lock()):
            if key not in _modules:
                _modules[key] = dict(_native.load(_cache.object_code(source, target)))
    return _modules[key]
