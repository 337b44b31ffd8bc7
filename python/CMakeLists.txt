# Lays out an importable package in <build>/python/attn_mlir: a link to each
# source file, beside the native module.

set(sources ${CMAKE_CURRENT_SOURCE_DIR}/attn_mlir)
set(package ${PROJECT_BINARY_DIR}/python/attn_mlir)

add_library(attn_python MODULE
  native/Call.cpp native/Key.cpp native/Module.cpp native/Shortcut.cpp native/Tensor.cpp)
target_compile_definitions(attn_python PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(attn_python PRIVATE attn attn_runtime Python::Module)
set_target_properties(attn_python PROPERTIES
  PREFIX ""
  OUTPUT_NAME _native
  SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})

# In a wheel, the package's folder is the install prefix.
attn_install(TARGETS attn_python DESTINATION . COMPONENT Python EXCLUDE_FROM_ALL)

file(GLOB_RECURSE old_links ${package}/*.py ${package}/*.pyi)
foreach(link IN LISTS old_links)
  if(NOT EXISTS ${link})
    file(REMOVE ${link})
  endif()
endforeach()

file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${sources}
  ${sources}/*.py ${sources}/*.pyi ${sources}/*.typed)
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${sources}/${file} ${package}/${file} SYMBOLIC)
endforeach()
