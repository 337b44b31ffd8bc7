# A compiler of your own that uses the attn passes. See docs/embedding.md.
#
#   cmake -B build -DCMAKE_PREFIX_PATH=<install tree> -DMLIR_DIR=<your MLIR>
#   cmake -B build -DATTN_SOURCE_DIR=<checkout> -DMLIR_DIR=<your MLIR>

cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES C CXX)

find_package(MLIR REQUIRED CONFIG)

if(ATTN_SOURCE_DIR)
  set(ATTN_BINARY_DIR attn CACHE STRING "Where to build attn-mlir")
  add_subdirectory(${ATTN_SOURCE_DIR} ${ATTN_BINARY_DIR} EXCLUDE_FROM_ALL)
else()
  find_package(Attn 0.1 REQUIRED COMPONENTS MLIR)
endif()

add_executable(host-opt Main.cpp)
target_link_libraries(host-opt PRIVATE
  Attn::Passes MLIROptLib MLIRRegisterAllDialects MLIRRegisterAllPasses)
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(host-opt PRIVATE -fno-rtti)
endif()
