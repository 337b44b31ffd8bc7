# Finds what the build needs. One error names all that is missing, since whoever
# installs with pip waits a while for each try.

set(missing "")
set(packages "")

# attn_require(<variable> <what> <Debian package>...)
macro(attn_require found what)
  if(NOT ${found})
    string(APPEND missing "  ${what}\n")
    list(APPEND packages ${ARGN})
  endif()
endmacro()

find_package(Threads REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost QUIET CONFIG COMPONENTS context)
attn_require(Boost_FOUND Boost.Context libboost-context-dev)
find_package(nlohmann_json 3.9 QUIET)
attn_require(nlohmann_json_FOUND "nlohmann/json 3.9 or later" nlohmann-json3-dev)
find_path(ATTN_DLPACK_INCLUDE_DIR dlpack/dlpack.h)
attn_require(ATTN_DLPACK_INCLUDE_DIR DLPack libdlpack-dev)

if(ATTN_BUILD_COMPILER)
  # A host project that has an MLIR already keeps it.
  if(NOT TARGET MLIRIR)
    find_package(MLIR QUIET CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
  endif()
  set(has_mlir_22 OFF)
  set(instead "")
  if(TARGET MLIRIR AND LLVM_VERSION_MAJOR EQUAL 22)
    set(has_mlir_22 ON)
  elseif(TARGET MLIRIR)
    set(instead ", but ${MLIR_CMAKE_DIR} holds version '${LLVM_PACKAGE_VERSION}'")
  endif()
  attn_require(has_mlir_22 "MLIR 22${instead} (MLIR_DIR names its lib/cmake/mlir folder)"
    libmlir-22-dev mlir-22-tools llvm-22-dev clang-22 lld-22 libzstd-dev zlib1g-dev)

  find_program(ATTN_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
  cmake_path(GET ATTN_NVCC PARENT_PATH toolkit_bin)
  find_file(ATTN_LIBDEVICE libdevice.10.bc
    HINTS ${toolkit_bin}/.. /usr/lib/nvidia-cuda-toolkit
    PATH_SUFFIXES nvvm/libdevice libdevice nvidia/cu13/nvvm/libdevice
    DOC "NVIDIA's bitcode of maths functions, which is built into the compiler")
  attn_require(ATTN_LIBDEVICE
    "libdevice.10.bc, of a CUDA toolkit or `pip install nvidia-nvvm` (ATTN_LIBDEVICE names it)")
endif()

if(ATTN_BUILD_TOOLS)
  find_package(CLI11 QUIET)
  attn_require(CLI11_FOUND CLI11 libcli11-dev)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=lld ATTN_HAS_LLD)
  attn_require(ATTN_HAS_LLD "The linker lld" clang-22 lld-22)
  if(NOT ATTN_HAS_LLD)
    unset(ATTN_HAS_LLD CACHE)
  endif()
endif()

if(ATTN_BUILD_PYTHON)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  attn_require(Python_FOUND "The headers of Python 3.10 or later" python3-dev)
endif()

if(missing)
  set(advice "")
  if(packages)
    list(REMOVE_DUPLICATES packages)
    list(JOIN packages " " packages)
    string(CONCAT advice
      "On Debian or Ubuntu, with the LLVM project's APT repository if the release "
      "has no LLVM 22:\n  sudo apt-get install ${packages}\n")
  endif()
  message(FATAL_ERROR "attn-mlir cannot be built without:\n${missing}${advice}")
endif()
