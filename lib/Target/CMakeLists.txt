find_program(ATTN_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
cmake_path(GET ATTN_NVCC PARENT_PATH toolkit_bin)
find_file(ATTN_LIBDEVICE libdevice.10.bc REQUIRED
  HINTS ${toolkit_bin}/.. /usr/lib/nvidia-cuda-toolkit
  PATH_SUFFIXES nvvm/libdevice libdevice
  DOC "NVIDIA's bitcode of maths functions, which is built into the compiler")

attn_library(AttnTarget CodeGen.cpp Ptxas.cpp Target.cpp
  LINK MLIRIR ${ATTN_LLVM_LIBRARIES} ${CMAKE_DL_LIBS})
set_source_files_properties(CodeGen.cpp PROPERTIES
  COMPILE_DEFINITIONS ATTN_LIBDEVICE="${ATTN_LIBDEVICE}"
  OBJECT_DEPENDS ${ATTN_LIBDEVICE})
