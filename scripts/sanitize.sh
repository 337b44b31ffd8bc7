#!/usr/bin/env bash
# usage: sanitize.sh test [pytest's arguments]
#        sanitize.sh fuzz [seconds for each fuzzer]
#
# Builds with ASan and UBSan in build/sanitized, and runs the tests or the fuzzers there.
source "$(dirname "$0")/common.sh"

need_packages libclang-rt-22-dev
folder=$PWD/build/sanitized
cached() { sed -n "s/^$1:[A-Z]*=//p" build/CMakeCache.txt; }
options=()
for name in CMAKE_{C_COMPILER,CXX_COMPILER,CXX_COMPILER_LAUNCHER} MLIR_DIR ATTN_LIBDEVICE Python_EXECUTABLE; do
  options+=("-D$name=$(cached "$name")")
done
cmake -G Ninja -B "$folder" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
  -DATTN_SANITIZE=ON -DATTN_BUILD_PLUGIN=OFF "${options[@]}"
cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
  --target all fuzz-npy fuzz-ops fuzz-record

# LLVM's libraries are not instrumented, so what its headers poison is never cleared. The
# emulator's fibers leave frames that never return.
export ASAN_OPTIONS=allow_user_poisoning=0:detect_leaks=0:detect_stack_use_after_return=0:allocator_may_return_null=1
export UBSAN_OPTIONS=print_stacktrace=1
runtime=$(ldd "$folder/bin/attn-opt" | awk '/libclang_rt.asan/ { print $3 }')

case ${1-} in
test)
  .venv/bin/lit -sv --param "build=$folder" --filter-out 'Embedding|Spills' test
  LD_PRELOAD="$runtime libstdc++.so.6" PYTHONPATH=$folder/python \
    .venv/bin/python -m pytest -q -n auto --maxprocesses 12 "${@:2}"
  ;;
fuzz)
  .venv/bin/python test/Fuzz/seeds.py "$folder/corpus"
  for name in npy record ops; do
    ATTN_PTXAS= LD_PRELOAD=$runtime "$folder/bin/fuzz-$name" "$folder/corpus/$name" \
      -max_total_time="${2:-60}" -timeout=120 -rss_limit_mb=6000 \
      -artifact_prefix="$folder/$name-"
  done
  ;;
*) fail "usage: sanitize.sh test|fuzz [arguments]" ;;
esac
