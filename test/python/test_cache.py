"""The disk cache saves compilations, and nothing that happens to it fails a call."""

import errno
import itertools
import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy
import pytest

import attn_mlir
from attn_mlir import _cache, _loader, _native

SOURCE = """
!out = tensor<4x8xf32>
!lse = tensor<4xf32>
func.func @mean(%a: !out, %b: !out, %lse: !lse) -> (!out, !lse) {
  %o = tensor.empty() : !out
  %l = tensor.empty() : !lse
  %r:2 = attn.merge parts(%a, %b : !out, !out) lses(%lse, %lse : !lse, !lse)
      outs(%o, %l : !out, !lse) -> !out, !lse
  return %r#0, %r#1 : !out, !lse
}
"""

# Leaving PyTorch out makes a process start ten times sooner.
CHILD = """
import sys
sys.modules["torch"] = None
import attn_mlir, logging, numpy
logging.getLogger("attn_mlir.compile").setLevel(logging.ERROR)
{prelude}
ones = numpy.ones((4, 8), "float32")
out, _ = attn_mlir.compile(sys.argv[1])(ones, 3 * ones, ones[:, 0])
assert numpy.allclose(out, 2)
"""

LIMIT_FILE_SIZE = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ATTN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(_loader, "_modules", {})
    return tmp_path / "cache"


@pytest.fixture
def compiled(monkeypatch):
    """The target of each compilation so far."""
    targets, real = [], _native.compile

    def note(source, target, emulate):
        targets.append(f"emulated {target}" if emulate else target)
        return real(source, target, emulate)

    monkeypatch.setattr(_native, "compile", note)
    return targets


def use(source=SOURCE):
    """Compiles and runs the module as a new process would."""
    _loader._modules.clear()
    ones = numpy.ones((4, 8), "float32")
    out, _ = attn_mlir.compile(source)(ones, 3 * ones, ones[:, 0])
    assert numpy.allclose(out, 2)


def start_child(prelude=""):
    command = [sys.executable, "-B", "-c", CHILD.format(prelude=prelude), SOURCE]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def finish(child):
    _, errors = child.communicate()
    return child.returncode, errors


def suffixes(cache):
    return sorted(path.suffix for path in cache.iterdir())


def test_a_second_process_compiles_nothing(compiled):
    assert finish(start_child()) == (0, "")
    use()
    assert compiled == []


def test_the_key_covers_the_source_the_target_and_the_compiler(compiled, monkeypatch):
    use()
    use()
    assert compiled == ["cpu"]
    use(SOURCE.replace("@mean", "@average"))
    attn_mlir.compile(SOURCE, "sm_90a")
    with attn_mlir.target("sm_90a"):
        use()
    monkeypatch.setattr(_native, "fingerprint", lambda: b"another build")
    use()
    assert compiled == ["cpu", "cpu", "sm_90a", "emulated sm_90a", "cpu"]


def test_eight_processes_fill_an_empty_cache(cache):
    children = [start_child() for _ in range(8)]
    assert [finish(child) for child in children] == [(0, "")] * 8
    assert suffixes(cache) == [".bin"]


def test_eight_threads_compile_once(compiled):
    with ThreadPoolExecutor(8) as pool:
        modules = list(pool.map(attn_mlir.compile, [SOURCE] * 8))
    assert [module.entries for module in modules] == [("mean",)] * 8
    assert compiled == ["cpu"]


def test_a_process_killed_while_writing_leaves_no_entry(cache):
    die_at_limit = "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)"
    no_core = "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
    status, _ = finish(start_child(f"{LIMIT_FILE_SIZE}; {no_core}; {die_at_limit}"))
    assert status == -signal.SIGXFSZ
    (partial,) = cache.glob("*.attn-partial")

    # While it is young, its writer might be alive.
    use()
    assert suffixes(cache) == [".attn-partial", ".bin"]
    os.utime(partial, (0, 0))
    use(SOURCE + "\n")
    assert suffixes(cache) == [".bin", ".bin"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:20],
        lambda data: data[:-1],
        lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:],
    ],
    ids=["empty", "cut_in_checksum", "cut_in_code", "one_bit"],
)
def test_a_damaged_entry_is_replaced(cache, compiled, damage):
    use()
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    use()
    use()
    assert compiled == ["cpu", "cpu"]


def test_an_entry_under_another_name_is_not_used(cache):
    use()
    (entry,) = cache.iterdir()
    use(SOURCE.replace("@mean", "@average"))
    (other,) = set(cache.iterdir()) - {entry}
    other.replace(entry)
    assert attn_mlir.compile(SOURCE).entries == ("mean",)


def test_a_full_cache_costs_a_warning(cache):
    status, errors = finish(start_child(LIMIT_FILE_SIZE))
    assert status == 0
    assert "cannot cache compiled code" in errors
    assert suffixes(cache) == []


def test_a_read_only_cache_is_still_read(compiled, monkeypatch, caplog):
    use()

    # Permissions would not stop root, who runs the tests in most containers.
    def refuse(path, *args, **kwargs):
        raise OSError(errno.EROFS, "Read-only file system")

    for method in ("write_bytes", "replace", "unlink"):
        monkeypatch.setattr(Path, method, refuse)
    use()
    assert (compiled, caplog.text) == (["cpu"], "")
    use(SOURCE + "\n")
    assert "Read-only file system" in caplog.text


def test_a_file_in_place_of_the_cache_is_left_alone(cache, caplog):
    cache.write_text("precious")
    use()
    assert "cannot cache compiled code" in caplog.text
    assert cache.read_text() == "precious"


@pytest.mark.parametrize(
    ("xdg", "folder"), [("{home}/xdg", "xdg"), ("relative", ".cache"), ("", ".cache")]
)
def test_the_default_folder(tmp_path, monkeypatch, xdg, folder):
    monkeypatch.delenv("ATTN_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", xdg.format(home=tmp_path))
    use()
    assert suffixes(tmp_path / folder / "attn-mlir") == [".bin"]


@pytest.mark.parametrize(
    ("seconds", "lines"), [(0.9, []), (1.5, ["attn_mlir compiled mean for cpu in 1.5 s"])]
)
def test_a_compilation_of_over_a_second_logs_one_line(monkeypatch, caplog, seconds, lines):
    clock = SimpleNamespace(monotonic=itertools.count(0, seconds).__next__, time=_cache.time.time)
    monkeypatch.setattr(_cache, "time", clock)
    caplog.set_level(logging.WARNING, "attn_mlir.compile")
    use()
    use()
    assert caplog.messages == lines


def test_levels_are_saved_even_of_what_is_cached(tmp_path, monkeypatch):
    use()
    monkeypatch.setenv("ATTN_DUMP_IR", str(tmp_path / "levels"))
    use()
    (source,) = tmp_path.glob("levels/mean-cpu-*/00-source.mlir")
    assert "attn.merge" in source.read_text()
