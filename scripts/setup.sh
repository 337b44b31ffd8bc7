#!/usr/bin/env bash
# Installs what is missing, builds everything, and makes the package importable
# by .venv/bin/python.
source "$(dirname "$0")/common.sh"

has_cuda_toolkit() {
  local ptxas
  ptxas=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin:/usr/local/cuda/bin command -v ptxas) &&
    [[ -e $(dirname "$(realpath "$ptxas")")/../nvvm/libdevice/libdevice.10.bc ]]
}

packages=(ccache cmake g++ git ninja-build xz-utils python3-dev python3-venv
  libboost-context-dev libcli11-dev libdlpack-dev libzstd-dev
  nlohmann-json3-dev zlib1g-dev)
clang_suffix=-22
if [[ -z ${MLIR_DIR-} ]]; then
  MLIR_DIR=/usr/lib/llvm-22/lib/cmake/mlir
  packages+=(clang-22 lld-22 libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools)
elif ! command -v clang++-22 >/dev/null; then
  clang_suffix=
  packages+=(clang lld)
fi
need_packages "${packages[@]}"

# The venv module refuses a link, which .venv is in CI.
[[ -x .venv/bin/pip ]] || "${PYTHON:-python3}" -m venv "$(realpath .venv)"
need_requirements requirements/dev.txt
site=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo "$PWD/build/python" >"$site/attn_mlir.pth"

options=()
if ! has_cuda_toolkit; then
  need_requirements requirements/cuda.txt --no-deps
  options+=("-DATTN_LIBDEVICE=$site/nvidia/cu13/nvvm/libdevice/libdevice.10.bc")
  mkdir -p build/bin
  ln -sf "$site/nvidia/cu13/bin/ptxas" build/bin/ptxas
fi

cmake -G Ninja -B build --log-level=WARNING \
  -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_C_COMPILER="clang$clang_suffix" \
  -DCMAKE_CXX_COMPILER="clang++$clang_suffix" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$PWD/scripts/ccache.sh" \
  -DMLIR_DIR="$MLIR_DIR" \
  -DPython_EXECUTABLE="$PWD/.venv/bin/python" \
  "${options[@]}"
cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
