attn_library(AttnTarget CodeGen.cpp Ptxas.cpp Target.cpp
  LINK MLIRIR ${ATTN_LLVM_LIBRARIES} ${CMAKE_DL_LIBS})
set_source_files_properties(CodeGen.cpp PROPERTIES
  COMPILE_DEFINITIONS ATTN_LIBDEVICE="${ATTN_LIBDEVICE}"
  OBJECT_DEPENDS ${ATTN_LIBDEVICE})
