#!/usr/bin/env bash
# usage: wheel.sh [folder]
#
# Packs what is built in build/ as a wheel, by default in build/dist. `pip wheel .`
# gives the same files, but compiles them first.
source "$(dirname "$0")/common.sh"

folder=${1:-build/dist}
limit_mib=40

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -r python/attn_mlir python/_attn_mlir_tools "$stage"
for component in Runtime Compiler Python; do
  cmake --install build --component $component --prefix "$stage/attn_mlir" --strip >/dev/null
done

rm -f "$folder"/attn_mlir-*.whl
.venv/bin/python -m pip wheel . --quiet --no-build-isolation --no-deps --wheel-dir "$folder" \
  --config-settings wheel.cmake=false \
  --config-settings wheel.platlib=true \
  --config-settings "wheel.packages=$stage/attn_mlir;$stage/_attn_mlir_tools"

wheel=$(echo "$folder"/attn_mlir-*.whl)
size_mib=$(du -m --apparent-size "$wheel" | cut -f1)
((size_mib < limit_mib)) || fail "$wheel must be under $limit_mib MiB, but is $size_mib MiB"
echo "$wheel: $size_mib MiB"
