# How the dialects and passes are built, and how they link MLIR.

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

set(ATTN_SYSTEM_INCLUDE_DIRS
  ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
add_custom_target(attn_generated)
# A host may be building MLIR too, and its generated headers with it.
add_dependencies(attn_generated mlir-headers)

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
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(${name} SYSTEM PRIVATE ${ATTN_SYSTEM_INCLUDE_DIRS})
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
    add_dependencies(${name} mlir-headers)
  else()
    target_precompile_headers(${name} REUSE_FROM AttnSupport)
    add_dependencies(${name} attn_generated)
  endif()
endfunction()

# attn_library(<name> <source>... [PUBLIC_NAME <name>] LINK <library>...)
function(attn_library name)
  cmake_parse_arguments(arg "" PUBLIC_NAME LINK ${ARGN})
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  attn_compiler_flags(${name})
  target_include_directories(${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_include_directories(${name} SYSTEM INTERFACE
    "$<BUILD_INTERFACE:${ATTN_SYSTEM_INCLUDE_DIRS}>")
  target_compile_features(${name} INTERFACE cxx_std_17)
  target_link_libraries(${name} PUBLIC ${arg_LINK})
  attn_export(${name} MLIR ${arg_PUBLIC_NAME})
  set_property(GLOBAL APPEND PROPERTY ATTN_LIBRARIES ${name})
endfunction()

llvm_map_components_to_libnames(components
  analysis asmparser bitreader bitwriter core frontendopenmp ipo irreader linker
  native NVPTX orcjit passes support target transformutils)

# A host links LLVM as its MLIR does. Two copies in one program would abort it.
set(ATTN_LLVM_LIBRARIES ${components})
if(LLVM_LINK_LLVM_DYLIB)
  set(ATTN_LLVM_LIBRARIES LLVM)
endif()

# Our own build links it statically. Debian's imported targets name the LLVM and
# MLIR shared libraries. Those are 257 MB, and would clash with any other LLVM in
# the process, such as Triton's.
if(PROJECT_IS_TOP_LEVEL)
  list(TRANSFORM ATTN_LLVM_LIBRARIES REPLACE ".+" "$<INSTALL_INTERFACE:\\0>")
  list(TRANSFORM components REPLACE ".+" "$<BUILD_INTERFACE:\\0>")
  list(APPEND ATTN_LLVM_LIBRARIES ${components})

  get_property(imported DIRECTORY PROPERTY IMPORTED_TARGETS)
  list(FILTER imported INCLUDE REGEX "^MLIR.|^LLVMSupport$")
  foreach(library IN LISTS imported)
    get_target_property(links ${library} INTERFACE_LINK_LIBRARIES)
    if(links)
      list(TRANSFORM links REPLACE "^LLVM$" LLVMSupport)
      list(FILTER links EXCLUDE REGEX "^(\\$<LINK_ONLY:)?MLIR>?$")
      # A wheel may count on zlib being there, but not on zstd.
      if(TARGET zstd::libzstd_static)
        list(TRANSFORM links REPLACE "^zstd::libzstd_shared$" zstd::libzstd_static)
      endif()
      set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
    endif()
  endforeach()
endif()
