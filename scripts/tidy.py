"""Runs clang-tidy in parallel, except on files that passed before with the same content.

A pass is remembered by a digest of the flags and of every file read, without the checkout's path.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
TIDY = "clang-tidy-22"
PLUGIN_SOURCE = ROOT / "scripts" / "TidyScope.cpp"

# For the plugin, and programs that the tests compile themselves against the C API.
UNBUILT_FLAGS = [f"-I{ROOT / 'include'}", f"-I{ROOT}", "-isystem/usr/lib/llvm-22/include"]


def flags_by_source() -> dict[Path, list[str]]:
    """CMake writes `<compiler> <flags> -o <object> -c <source>`."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    return {Path(e["file"]).resolve(): shlex.split(e["command"])[1:-4] for e in entries}


@functools.cache
def content_digest(path: Path) -> str:
    content = path.read_bytes().replace(bytes(ROOT), b"")
    return hashlib.sha256(content).hexdigest()


def files_read(flags: dict[Path, list[str]]) -> dict[Path, list[Path]]:
    """For each source. One scan of them all reads each header once."""
    compiler, sources = shutil.which("clang-22"), list(flags)
    commands = [
        {
            "directory": str(BUILD),
            "file": str(source),
            "arguments": [compiler, *flags[source], "-MD", "-MT", str(number), str(source)],
        }
        for number, source in enumerate(sources)
    ]
    with tempfile.NamedTemporaryFile("w") as database:
        json.dump(commands, database)
        database.flush()
        command = ["clang-scan-deps-22", "--compilation-database", database.name]
        rules = subprocess.check_output(command, text=True).replace("\\\n", "").splitlines()
    return {
        sources[int(target.rstrip(":"))]: [BUILD / name for name in names]
        for target, *names in map(shlex.split, rules)
    }


def tidy(source: Path, flags: list[str], plugin: Path) -> subprocess.CompletedProcess[str]:
    command = [TIDY, "--quiet", f"--load={plugin}", str(source), "--", *flags]
    return subprocess.run(command, cwd=BUILD, capture_output=True, text=True)


def build_plugin(cache: Path) -> Path:
    """Its name is a digest of its source and of clang-tidy's version."""
    version = subprocess.check_output([TIDY, "--version"])
    plugin = cache / f"{hashlib.sha256(version + PLUGIN_SOURCE.read_bytes()).hexdigest()}.so"
    if plugin.exists():
        return plugin

    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        built, faulty = Path(folder, "plugin.so"), Path(folder, "Faulty.cpp")
        command = ["clang++-22", "-shared", "-fPIC", *UNBUILT_FLAGS, str(PLUGIN_SOURCE)]
        subprocess.run([*command, "-o", built], check=True)
        faulty.write_text("int Badly_named;\n")
        if "invalid case style" not in tidy(faulty, [], built).stdout:
            sys.exit(f"error: with {PLUGIN_SOURCE.name}, {TIDY} misses a wrong name")
        return Path(shutil.copy(built, plugin))


def check(source: Path, flags: list[str], read: list[Path], cache: Path, plugin: Path) -> bool:
    configs = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)]
    files = [*filter(Path.exists, configs), *read]
    key = "\n".join([plugin.name, str(source), *flags, *map(content_digest, files)])
    passed = cache / hashlib.sha256(key.replace(str(ROOT), "").encode()).hexdigest()
    if passed.exists():
        return True

    result = tidy(source, flags, plugin)
    if result.returncode != 0:
        print(f"{TIDY} {source.relative_to(ROOT)}\n{result.stdout}{result.stderr}", flush=True)
        return False
    passed.touch()
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder to remember passes in")
    parser.add_argument("sources", type=lambda name: Path(name).resolve(), nargs="+")
    args = parser.parse_args()

    args.cache.mkdir(parents=True, exist_ok=True)
    plugin = build_plugin(args.cache.resolve())
    built = flags_by_source()
    flags = {source: built.get(source, UNBUILT_FLAGS) for source in args.sources}
    read = files_read(flags)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = [
            pool.submit(check, source, flags[source], read[source], args.cache, plugin)
            for source in args.sources
        ]
    clean = sum(run.result() for run in runs)
    print(f"{TIDY}: {clean} of {len(runs)} files are clean")
    sys.exit(clean != len(runs))


if __name__ == "__main__":
    main()
