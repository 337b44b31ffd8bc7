# ASan and UBSan, with Clang. The runtime is shared, so that Python can preload it.

execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
  OUTPUT_VARIABLE sanitizers OUTPUT_STRIP_TRAILING_WHITESPACE)

# MLIR has no type information, and compiled modules have no function signatures.
set(checks -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
add_compile_options(${checks} -fsanitize=fuzzer-no-link -gline-tables-only -fno-omit-frame-pointer
  -D_GLIBCXX_ASSERTIONS)
add_link_options(${checks} -shared-libasan LINKER:-rpath,${sanitizers})
