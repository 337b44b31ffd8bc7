"""Compiled code on disk.

An entry is one file, named by its key: a checksum, then the object code. It is written under
another name and renamed, so processes share a cache without locks. Nothing that goes wrong here
fails a call: a missing or damaged entry is compiled again.
"""

import contextlib
import hashlib
import logging
import os
import re
import time
import uuid
from pathlib import Path

from attn_mlir import _native
from attn_mlir._target import Target

_CHECKSUM_BYTES = hashlib.sha256().digest_size

# A write takes milliseconds, so a partial file this old has lost its writer.
_ABANDONED_SECONDS = 3600

_SLOW_SECONDS = 1.0

_FIRST_ENTRY = re.compile(rb"func\.func\s+(?:public\s+)?@([\w$.]+)")

_log = logging.getLogger("attn_mlir")
_compile_log = _log.getChild("compile")


def object_code(source: bytes, target: Target) -> bytes:
    """The object file for `source`, from the cache or else from the compiler."""
    parts = [_native.fingerprint(), repr(target).encode(), source]
    key = hashlib.sha256(b"\0".join(parts)).hexdigest()
    # Only a compilation saves its levels.
    code = None if os.environ.get("ATTN_DUMP_IR") else _read(key)
    if code is None:
        code = _compile(source, target)
        try:
            _write(key, code)
        except OSError as error:
            _log.warning("attn_mlir cannot cache compiled code (see ATTN_CACHE_DIR): %s", error)
    return code


def make_directory() -> Path:
    directory = _directory()
    # Whoever can write an entry can run code in this process.
    directory.mkdir(mode=0o755, parents=True, exist_ok=True)
    return directory


def _compile(source: bytes, target: Target) -> bytes:
    """Tells whoever has waited what for."""
    start = time.monotonic()
    code = _native.compile(source, target.name, target.emulated)
    if (seconds := time.monotonic() - start) > _SLOW_SECONDS:
        entry = _FIRST_ENTRY.search(source)
        name = entry[1].decode() if entry else "a module"
        place = f"emulated {target.name}" if target.emulated else target.name
        _compile_log.warning("attn_mlir compiled %s for %s in %.1f s", name, place, seconds)
    return code


def _directory() -> Path:
    if chosen := os.environ.get("ATTN_CACHE_DIR"):
        return Path(chosen)
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    try:
        # The XDG specification says to ignore a relative path.
        return (base if base.is_absolute() else Path.home() / ".cache") / "attn-mlir"
    except RuntimeError as error:
        raise FileNotFoundError("this user has no home directory") from error


def _checksum(key: str, code: bytes) -> bytes:
    """Covers the key too, so that a file under the wrong name counts as damaged."""
    return hashlib.sha256(key.encode() + code).digest()


def _read(key: str) -> bytes | None:
    try:
        entry = (_directory() / f"{key}.bin").read_bytes()
    except OSError:
        return None
    checksum, code = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return code if checksum == _checksum(key, code) else None


def _write(key: str, code: bytes) -> None:
    directory = make_directory()
    _remove_abandoned(directory)
    partial = directory / f"{uuid.uuid4().hex}.attn-partial"
    try:
        partial.write_bytes(_checksum(key, code) + code)
        partial.replace(directory / f"{key}.bin")
    finally:
        partial.unlink(missing_ok=True)


def _remove_abandoned(directory: Path) -> None:
    for partial in directory.glob("*.attn-partial"):
        with contextlib.suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()
