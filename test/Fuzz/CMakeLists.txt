# Without ATTN_SANITIZE these are never built, and only tell clang-tidy their flags.
function(attn_fuzzer name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

attn_fuzzer(fuzz-npy Npy.cpp
  ${PROJECT_SOURCE_DIR}/tools/attn-run/Npy.cpp ${PROJECT_SOURCE_DIR}/tools/attn-run/Tensor.cpp)
target_link_libraries(fuzz-npy PRIVATE attn_tool_support)

attn_fuzzer(fuzz-ops Ops.cpp)
target_link_libraries(fuzz-ops PRIVATE attn)

attn_fuzzer(fuzz-record Record.cpp)
target_link_libraries(fuzz-record PRIVATE attn_runtime)
