add_library(attn SHARED Compile.cpp Dump.cpp Fingerprint.cpp Join.cpp Load.cpp Opt.cpp Random.cpp)
attn_compiler_flags(attn)
target_link_libraries(attn PUBLIC attn_runtime PRIVATE AttnPipelines MLIROptLib)

# Only the C API is visible, so this LLVM cannot clash with another in the
# process. Dropping unused sections also drops LLVM's optional libraries, like z3.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(attn PRIVATE -fuse-ld=lld
  LINKER:--version-script=${exports},--gc-sections,--as-needed,--build-id,-z,defs)
set_target_properties(attn PROPERTIES LINK_DEPENDS ${exports})

attn_export(attn Compiler Compiler)
attn_install_headers(Compiler attn-c/Compiler.h)
set_source_files_properties(Opt.cpp PROPERTIES
  COMPILE_DEFINITIONS ATTN_VERSION="${PROJECT_VERSION}")
