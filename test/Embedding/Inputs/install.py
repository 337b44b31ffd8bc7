"""Installs the package in a new virtual environment outside the checkout, and uses it there.

The arguments are those of `pip install`.
"""

import re
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]

# What every Linux that can take a wheel has.
SYSTEM_LIBRARIES = re.compile(r"ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+|z)\.so.*")

WITHOUT_PYTORCH = f"""
import attn_mlir, importlib.util
assert not importlib.util.find_spec("torch")
assert attn_mlir.compile(open({str(ROOT / "examples/c/attention.mlir")!r}).read()).entries
"""

# Each of the two compilers runs its own LLVM.
AFTER_THE_README = """
import sys, triton.language as tl
from triton.backends.compiler import GPUTarget

assert attn_mlir.__file__.startswith(sys.prefix)
out = attn_mlir.dense(q, k, v)
expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
assert (out - expected).norm() < 4e-3 * expected.norm()

@triton.jit
def store_one(address):
    tl.store(address, 1.0)

kernel = triton.compiler.ASTSource(store_one, {"address": "*fp32"})
assert "st.global" in triton.compile(kernel, GPUTarget("cuda", 90, 32)).asm["ptx"]
"""


def check_files(package):
    for name in ["py.typed", "_native.pyi", "include/attn-c/Runtime.h", "lib/cmake/Attn"]:
        assert (package / name).exists(), name
    for binary in [*package.rglob("*.so"), *package.glob("bin/*")]:
        headers = subprocess.check_output(["objdump", "-p", binary], text=True)
        for library in re.findall(r"NEEDED +(\S+)", headers):
            is_ours = (package / "lib" / library).exists()
            assert is_ours or SYSTEM_LIBRARIES.fullmatch(library), (binary, library)
        for paths in re.findall(r"R(?:UN)?PATH +(\S+)", headers):
            assert all(path.startswith("$ORIGIN") for path in paths.split(":")), (binary, paths)


def main(home):
    def run(*command):
        """With no LLVM and no CUDA toolkit on the PATH, and empty caches."""
        environment = {"PATH": f"{home}/bin:/usr/bin:/bin", "HOME": home, "ATTN_PTXAS": ""}
        return subprocess.check_output(command, cwd=home, env=environment, text=True)

    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin" / "python"]
    subprocess.run([*pip, "install", *sys.argv[1:]], check=True)
    (site,) = home.glob("lib/python*/site-packages")
    check_files(site / "attn_mlir")

    source = Path(__file__).with_name("decoder.mlir")
    assert "attn.online" in run("attn-opt", source, "--attn-generalize")
    assert "mma.sync" in run("attn-compile", source, "--target", "sm_89", "--emit=ptx")
    assert "Running target cpu" in run("attn-run", source, "--target", "cpu")
    run("python", "-c", WITHOUT_PYTORCH)

    # PyTorch is gigabytes, so it is borrowed. The .pth files beside it are not read.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    example = re.search(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]
    for imports in ("triton, attn_mlir", "attn_mlir, triton"):
        (home / "example.py").write_text(f"import {imports}\n{example}{AFTER_THE_README}")
        run("python", "example.py")


with tempfile.TemporaryDirectory() as folder:
    main(Path(folder))
