# What the tools share with the runtime. Each links its own copy, so that none
# of it becomes public API.
add_library(attn_support STATIC
  Types.cpp
  cuda/Context.cpp
  cuda/Driver.cpp
)
target_include_directories(attn_support PUBLIC
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR} ${ATTN_DLPACK_INCLUDE_DIR})
target_link_libraries(attn_support PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_library(attn_runtime SHARED
  Abi.cpp
  Arguments.cpp
  Call.cpp
  Error.cpp
  LaunchLog.cpp
  Library.cpp
  MemRefs.cpp
  Memory.cpp
  Module.cpp
  Record.cpp
  Targets.cpp
  ThreadPool.cpp
  cuda/Kernels.cpp
  cuda/TensorMap.cpp
  emulator/Arithmetic.cpp
  emulator/Barriers.cpp
  emulator/Block.cpp
  emulator/Copies.cpp
  emulator/Fiber.cpp
  emulator/GlobalMemory.cpp
  emulator/Lanes.cpp
  emulator/Launch.cpp
  emulator/SharedMemory.cpp
  emulator/Tcgen05.cpp
  emulator/TensorCore.cpp
  emulator/TensorMap.cpp
  emulator/TensorMemory.cpp
  emulator/WarpMatrices.cpp
  emulator/Wgmma.cpp
)
target_include_directories(attn_runtime PUBLIC
  $<BUILD_INTERFACE:$<TARGET_PROPERTY:attn_support,INTERFACE_INCLUDE_DIRECTORIES>>)
target_link_libraries(attn_runtime PRIVATE
  attn_support Boost::context nlohmann_json::nlohmann_json)

# nodelete: the pool's threads run this library's code until the process ends.
target_link_options(attn_runtime PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map
  LINKER:-z,nodelete)
set_property(TARGET attn_runtime APPEND PROPERTY
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)

attn_export(attn_runtime Runtime Runtime)
attn_install_headers(Runtime attn-c/Runtime.h)
# Beside Runtime.h, where it hides no other copy.
attn_install(FILES ${ATTN_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/attn-c/dlpack COMPONENT Runtime)
