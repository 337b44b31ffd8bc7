# A C program, and the module that it runs. Neither needs LLVM or Python.
#
#   cmake -B build -DCMAKE_PREFIX_PATH=<install tree> && cmake --build build
#   build/attend build/attention.so cpu

cmake_minimum_required(VERSION 3.25)
project(attend LANGUAGES C)

set(TARGETS cpu,sm_89,sm_90a CACHE STRING "What the module is compiled for")

find_package(Attn 0.1 REQUIRED COMPONENTS Runtime Compiler)

set(source ${PROJECT_SOURCE_DIR}/attention.mlir)
add_custom_command(OUTPUT attention.so DEPENDS ${source} Attn::attn-compile
  COMMAND Attn::attn-compile ${source} --target ${TARGETS} -o attention.so)
add_custom_target(module ALL DEPENDS attention.so)

add_executable(attend main.c memory.c)
target_link_libraries(attend PRIVATE Attn::Runtime m ${CMAKE_DL_LIBS})
