"""Sends .npy files through the identity entries of the library that the argument names."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np

random = np.random.default_rng(0)


def encode(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def run(entry, content):
    Path("in.npy").write_bytes(content)
    Path("out.npy").write_bytes(b"old")
    flags = ["--entry", entry, "--input", "in.npy", "--output", "out.npy"]
    return subprocess.run(["attn-run", sys.argv[1], *flags], capture_output=True, check=False)


def accepts(entry, content, expected):
    result = run(entry, content)
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(np.load("out.npy"), expected, strict=True)


def refuses(entry, content, message):
    result = run(entry, content)
    assert result.returncode == 1, result
    assert message.encode() in result.stderr, result
    assert Path("out.npy").read_bytes() == b"old"


def row(values, dtype):
    return np.array(values, dtype).reshape(1, 1, -1)


x = random.standard_normal((2, 3, 5)).astype(np.float32)
plain = encode(x)


def check_forms():
    for content in [
        plain,
        encode(np.asfortranarray(x)),
        encode(x.astype(np.float64)),
        encode(x.astype(">f4")),
        encode(np.asfortranarray(x.astype(">f8"))),
        encode(x, (2, 0)),
        encode(x, (3, 0)),
        plain.replace(b"'", b'"', 8),
        plain.replace(b"(2, 3, 5)", b"(2L,3L,5)"),
    ]:
        accepts("f32", content, x)
    accepts("f32", encode(x[:, :0]), x[:, :0])


def check_f16():
    every = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(1, 1, -1)
    with np.errstate(invalid="ignore"):
        accepts("f32", encode(every), every.astype(np.float32))
    finite = np.sort(every[np.isfinite(every)]).astype(np.float64)
    ties = (finite[1:] + finite[:-1]) / 2
    values = row([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)], np.float64)
    accepts("f16", encode(values), values.astype(np.float16))
    refuses("f16", encode(row([1, 65520], np.float32)), "at [0, 0, 1] must fit f16, but is 65520")


def check_bf16():
    every = (np.arange(2**16, dtype=np.uint32) << 16).view(np.float32).reshape(1, 1, -1)
    accepts("bf16", encode(every), every)
    # Two ties, and a value that would become one if it were rounded to float32 first.
    values = row([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-40], np.float64)
    accepts("bf16", encode(values), row([1, 1 + 2**-6, 1 + 2**-7], np.float32))


def check_integers():
    limits = [-32768, -1, 32767]
    for dtype in ["<i2", ">i2", "<i4", ">i8"]:
        accepts("i16", encode(row(limits, dtype)), row(limits, np.int16))
    accepts("i16", encode(row([255], np.uint8)), row([255], np.int16))
    refuses("i16", encode(row([32768], np.int64)), "must fit i16, but is 32768")
    refuses("i16", encode(row([40000], np.uint16)), "must fit i16, but is 40000")
    refuses("i16", encode(row([2**64 - 1], np.uint64)), f"must fit i16, but is {2**64 - 1}")
    accepts("i1", encode(x > 0), x > 0)
    accepts("i1", encode((x > 0).astype(np.int64)), x > 0)
    refuses("i1", encode(row([2], np.uint8)), "must fit i1, but is 2")


def check_refusals():
    archive = io.BytesIO()
    np.savez(archive, x=x)
    refuses("i1", plain, "must hold integers or booleans for i1, but holds f32")
    for content, message in [
        (encode(x.astype(np.uint16)), "must hold floats for f32, but holds ui16"),
        (encode(x.astype(np.complex64)), "it holds '<c8'"),
        (encode(np.zeros(3, "V2")), "save bf16 as float32"),
        (encode(np.zeros(3, [("a", "f4")])), "structured array"),
        (encode(x[0]), "must be tensor<?x?x?xf32>, but is tensor<3x5xf32>"),
        (archive.getvalue(), "zip archive"),
        (b"1,2,3\n", "not a .npy file"),
        (b"", "not a .npy file"),
        (plain[:6] + b"\x04" + plain[7:], "version 4"),
        (plain[:9], "cut off"),
        (plain[:40], "cut off: its header"),
        (plain[:-1], "cut off: its data needs 120 bytes, but 119 are left"),
        (plain + plain, "bytes after its array"),
        (plain.replace(b"(2, 3, 5)", b"(2,-3, 5)"), "header is damaged"),
        (plain.replace(b"5), }" + b" " * 17, b"5" * 18 + b"), }"), "more than 2^48 elements"),
    ]:
        refuses("f32", content, message)


check_forms()
check_f16()
check_bf16()
check_integers()
check_refusals()
