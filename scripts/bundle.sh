#!/usr/bin/env bash
# Packs the wheel, the GPU tests and the benchmark for a host that has PyTorch
# but no LLVM and no network.
source "$(dirname "$0")/common.sh"

archive=build/attn-bundle.tar.xz
limit_mib=40

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
bundle=$stage/attn-bundle
mkdir "$bundle"

scripts/wheel.sh "$bundle" >/dev/null
cp -r --parents test/python test/Integration examples benchmarks docs scripts/draw_*.py README.md pyproject.toml "$bundle"
cp scripts/bundle-run.sh "$bundle/run"

tar -C "$stage" --exclude=__pycache__ --owner=0 --group=0 -c attn-bundle | xz -0 -T0 >"$archive"
size_mib=$(du -m --apparent-size "$archive" | cut -f1)
((size_mib < limit_mib)) || fail "$archive must be under $limit_mib MiB, but is $size_mib MiB"
echo "$archive: $size_mib MiB"
