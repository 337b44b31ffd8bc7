#!/usr/bin/env bash
# usage: run <command> [arguments]
#
#   test         integration, c, then pytest
#   integration  each test/Integration/*.mlir on the GPU, for each target, against cpu
#   pytest       the Python tests that use the GPU; arguments go to pytest
#   c            builds examples/c against the wheel's runtime, and runs it on the GPU
#   memcheck     each kind of kernel, and hostile positions, under compute-sanitizer; likewise
#   racecheck    the same tests, under its check for races in shared memory
#   bench        the benchmark; see `run bench --help`
#   doctor       describes the machine, and checks each op on it
#   demo         a few denoising steps with skip lists
#
# PYTHON names an interpreter that has PyTorch, NumPy and pytest. With
# pytest-xdist, JOBS tests run at a time. With ATTN_PTXAS empty, the driver
# assembles the kernels.
set -uo pipefail

root=$(dirname "$(realpath "$0")")
python=${PYTHON:-python3}
jobs=${JOBS:-$(($(nproc) < 12 ? $(nproc) : 12))}
package=$root/site/attn_mlir
export PATH=$package/bin:$PATH
export PYTHONPATH=$root/site:$root${PYTHONPATH:+:$PYTHONPATH}
export PYTHONUNBUFFERED=1
export ATTN_CACHE_DIR=${ATTN_CACHE_DIR:-$root/cache}

# The interpreter may have no pip, and its environment is not ours to change.
if [[ ! -d $package ]]; then
  "$python" -m zipfile -e "$root"/attn_mlir-*.whl "$root/site" && chmod +x "$package"/bin/* || exit
fi

# Sets $targets to those that the first GPU runs. With none the GPU tests skip,
# and a run that checked nothing would pass.
need_gpu() {
  case $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader --id=0 2>/dev/null) in
  9.0) targets=(sm_89 sm_90a) ;;
  10.0) targets=(sm_89 sm_100a) ;;
  [89].? | [1-9]?.?) targets=(sm_89) ;;
  *) echo "error: nvidia-smi shows no GPU of compute capability 8.0 or later" >&2 && exit 1 ;;
  esac
}

# check_file <file> <target>
check_file() {
  local output
  if output=$(attn-run "$1" --target "$2" --check 2>&1) && [[ $output == *'on the GPU'* ]]; then
    echo "PASS $*"
  else
    printf 'FAIL %s\n%s\n' "$*" "$output"
    return 1
  fi
}
export -f check_file

integration() (
  cd "$root" && for file in test/Integration/*.mlir; do
    for target in "${targets[@]}"; do printf '%s\0' "$file" "$target"; done
  done | xargs -0 -n 2 -P "$jobs" bash -c 'check_file "$@"' -
)

c_program() (
  cd "$root/examples/c" && all=$(IFS=, && echo "${targets[*]}") &&
    attn-compile attention.mlir --target "$all" -o attention.so &&
    cc main.c memory.c -I"$package/include" -L"$package/lib" -Wl,-rpath,"$package/lib" \
      -lattn_runtime -lm -ldl -o attend &&
    ./attend ./attention.so gpu
)

# gpu_tests <workers> [pytest's arguments], behind the command in $launcher.
launcher=()
gpu_tests() (
  local parallel=()
  "$python" -c 'import xdist' 2>/dev/null && parallel=(-n "$1")
  cd "$root" && "${launcher[@]}" "$python" -m pytest -q -k cuda "${parallel[@]}" "${@:2}"
)

command=${1-}
shift
case $command in
test)
  need_gpu
  status=0
  integration || status=1
  c_program || status=1
  gpu_tests "$jobs" "$@" && exit $status
  ;;
integration) need_gpu && integration ;;
c) need_gpu && c_program ;;
pytest) need_gpu && gpu_tests "$jobs" "$@" ;;
memcheck | racecheck)
  need_gpu
  # PyTorch's pool would hide an access just past a tensor.
  export PYTORCH_NO_CUDA_MEMORY_CACHING=1
  launcher=(compute-sanitizer --tool "$command" --error-exitcode 1
    --report-api-errors no --launch-timeout 120)
  gpu_tests 0 -m memcheck "$@"
  ;;
bench) PYTHONSAFEPATH=1 "$python" -m benchmarks "$@" ;;
doctor) "$python" -m attn_mlir doctor "$@" ;;
demo) "$python" "$root/examples/denoise.py" "$@" ;;
*)
  sed -n '2,/^set /s/^# \?//p' "$0" >&2
  exit 2
  ;;
esac
