add_library(AttnPlugin MODULE Plugin.cpp)
attn_compiler_flags(AttnPlugin)

# MLIR and LLVM come from the tool that loads the plugin. So it links our
# archives as files, without the libraries that their targets would bring.
get_property(libraries GLOBAL PROPERTY ATTN_LIBRARIES)
add_dependencies(AttnPlugin ${libraries})
list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>")
target_link_libraries(AttnPlugin PRIVATE
  -Wl,--start-group ${libraries} -Wl,--end-group ${CMAKE_DL_LIBS})

# now: a tool that lacks a function refuses the plugin, and does not crash in a pass.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(AttnPlugin PRIVATE
  LINKER:--version-script=${exports},--gc-sections,-z,now)
if(ATTN_HAS_LLD)
  target_link_options(AttnPlugin PRIVATE -fuse-ld=lld)
endif()
set_target_properties(AttnPlugin PROPERTIES PREFIX "" LINK_DEPENDS ${exports})

attn_export(AttnPlugin Plugin Plugin)
