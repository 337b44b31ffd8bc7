# What other projects see of this one: the Attn:: targets, and the install tree.
#
# Each component installs alone, on top of those that it needs:
#   Runtime    libattn_runtime, its header, and the CMake package
#   Compiler   libattn, its header, and the tools
#   MLIR       the dialects and passes as static libraries, and their headers
#   Plugin     the plugin for mlir-opt
#   Python     the native module, for a wheel

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(ATTN_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/Attn)

# Relative paths, so that the tree can be moved.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/${bin_to_lib})

# install(), unless a host project does not want our files among its own.
function(attn_install)
  if(ATTN_INSTALL)
    install(${ARGN})
  endif()
endfunction()

# attn_export(<target> <component> [<public name>])
#
# A target with a public name is Attn::<name>, in a host's build tree and once
# installed. One without is installed only because a public one links it.
function(attn_export target component)
  set(name _${target})
  get_target_property(type ${target} TYPE)
  if(ARGC GREATER 2)
    set(name ${ARGV2})
    if(type STREQUAL EXECUTABLE)
      add_executable(Attn::${name} ALIAS ${target})
    else()
      add_library(Attn::${name} ALIAS ${target})
    endif()
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  attn_install(TARGETS ${target} EXPORT Attn${component} COMPONENT ${component}
    LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT ${component}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  set_property(GLOBAL APPEND PROPERTY ATTN_COMPONENTS ${component})
endfunction()

# attn_install_headers(<component> <path below include>...), written or generated.
function(attn_install_headers component)
  foreach(header IN LISTS ARGN)
    set(root ${PROJECT_SOURCE_DIR})
    if(header MATCHES "\\.inc$")
      set(root ${PROJECT_BINARY_DIR})
    endif()
    cmake_path(GET header PARENT_PATH folder)
    attn_install(FILES ${root}/include/${header}
      DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${folder} COMPONENT ${component})
  endforeach()
endfunction()

function(attn_install_package)
  get_property(components GLOBAL PROPERTY ATTN_COMPONENTS)
  list(REMOVE_DUPLICATES components)
  foreach(component IN LISTS components)
    attn_install(EXPORT Attn${component} NAMESPACE Attn:: FILE Attn${component}Targets.cmake
      DESTINATION ${ATTN_PACKAGE_DIR} COMPONENT ${component})
  endforeach()

  set(package ${PROJECT_BINARY_DIR}/package)
  configure_file(cmake/AttnConfig.cmake.in ${package}/AttnConfig.cmake @ONLY)
  write_basic_package_version_file(${package}/AttnConfigVersion.cmake
    COMPATIBILITY SameMajorVersion)
  attn_install(FILES ${package}/AttnConfig.cmake ${package}/AttnConfigVersion.cmake
    DESTINATION ${ATTN_PACKAGE_DIR} COMPONENT Runtime)
endfunction()
