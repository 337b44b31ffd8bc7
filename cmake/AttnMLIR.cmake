# Finds MLIR, and defines how the compiler's libraries are built.

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR
    "attn-mlir needs MLIR 22, but ${MLIR_DIR} holds ${LLVM_PACKAGE_VERSION}")
endif()
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

set(ATTN_INCLUDE_DIRS ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include)
add_custom_target(attn_generated)

# attn_tablegen(<target> <source> [<output> <generator>]...)
function(attn_tablegen target source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  set(pairs ${ARGN})
  while(pairs)
    list(POP_FRONT pairs output generator)
    separate_arguments(generator)
    tablegen(MLIR ${output} ${generator}
      EXTRA_INCLUDES ${PROJECT_SOURCE_DIR}/include ${MLIR_INCLUDE_DIRS})
  endwhile()
  add_custom_target(${target} DEPENDS ${TABLEGEN_OUTPUT})
  add_dependencies(attn_generated ${target})
endfunction()

# attn_dialect(<Name> <namespace> [<output> <generator>]...)
function(attn_dialect name namespace)
  attn_tablegen(${name}OpsIncGen ${name}Ops.td
    ${name}Dialect.h.inc "-gen-dialect-decls -dialect=${namespace}"
    ${name}Dialect.cpp.inc "-gen-dialect-defs -dialect=${namespace}"
    ${name}Ops.h.inc -gen-op-decls
    ${name}Ops.cpp.inc -gen-op-defs
    Reference.md "-gen-dialect-doc -dialect=${namespace}"
    ${ARGN})
endfunction()

function(attn_passes name)
  attn_tablegen(${name}PassesIncGen Passes.td
    Passes.h.inc "-gen-pass-decls -name ${name}"
    Reference.md -gen-pass-doc)
endfunction()

# Gives a target the flags of compiler code, and the precompiled header.
function(attn_compiler_flags name)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(${name} SYSTEM PRIVATE
    ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
  # Nearly all of a compilation's time is spent in LLVM and ptxas, so optimising
  # our own code further would only slow the build.
  target_compile_options(${name} PRIVATE -fno-exceptions -ffunction-sections
    $<$<CONFIG:Release>:-O1>
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  if(NOT LLVM_ENABLE_RTTI)
    target_compile_options(${name} PRIVATE -fno-rtti)
  endif()
  if(name STREQUAL AttnSupport)
    target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/lib/Common.h)
  else()
    target_precompile_headers(${name} REUSE_FROM AttnSupport)
    add_dependencies(${name} attn_generated)
  endif()
endfunction()

# attn_library(<name> <source>... LINK <library>...)
function(attn_library name)
  cmake_parse_arguments(arg "" "" LINK ${ARGN})
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  attn_compiler_flags(${name})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
endfunction()

# Debian's imported targets name the LLVM and MLIR shared libraries. Those are
# 257 MB, and would clash with any other LLVM in the process, such as Triton's.
get_property(imported DIRECTORY PROPERTY IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "^MLIR.")
llvm_map_components_to_libnames(ATTN_LLVM_LIBRARIES
  analysis asmparser bitreader bitwriter core frontendopenmp ipo irreader linker
  native NVPTX orcjit passes support target transformutils)
foreach(library IN LISTS imported)
  get_target_property(links ${library} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(TRANSFORM links REPLACE "^LLVM$" LLVMSupport)
    list(FILTER links EXCLUDE REGEX "^(\\$<LINK_ONLY:)?MLIR>?$")
    set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
  endif()
endforeach()
