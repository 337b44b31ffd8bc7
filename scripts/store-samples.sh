#!/usr/bin/env bash
# usage: scripts/store-samples.sh <folder>
#
# Writes what a user could store with this build, for test/Stored to open in every later one. A
# release that changes a format adds a folder; none is ever written again.
set -euo pipefail

root=$(dirname "$(dirname "$(realpath "$0")")")
export PATH=$root/build/bin:$PATH ATTN_CPU_LEVEL=x86-64
mkdir "$1"
folder=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

# Read from the standard input, bytecode names no path.
for file in "$root"/test/Dialect/Attn/ops*.mlir; do attn-opt "$file"; done | attn-opt >ops.mlir
attn-opt --mlir-print-op-generic <ops.mlir >generic.mlir
attn-opt --emit-bytecode <ops.mlir >ops.mlirbc

cp "$root/test/Tools/Inputs/attend.mlir" .
attn-compile attend.mlir --target cpu,sm_89,sm_90a -o parts.so
attn-compile attend.mlir --target cpu --mlir-interface -o interface.so
for target in sm_89 sm_90a sm_100a; do
  attn-compile attend.mlir --target $target --emulate -o $target.so
done
strip ./*.so

tar --owner=0 --group=0 --numeric-owner -cJf "$folder/samples.tar.xz" ./*
nm --dynamic --defined-only --just-symbols "$root"/build/lib/libattn{,_runtime}.so |
  grep '^attn' | LC_ALL=C sort >"$folder/symbols.txt"
