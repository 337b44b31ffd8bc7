add_library(attn_tool_support STATIC common/Files.cpp common/Tool.cpp)
target_link_libraries(attn_tool_support PUBLIC attn attn_runtime attn_support)
target_compile_definitions(attn_tool_support INTERFACE ATTN_VERSION="${PROJECT_VERSION}")

add_executable(attn-opt attn-opt/Main.cpp)
target_link_libraries(attn-opt PRIVATE attn attn_runtime)

add_executable(attn-compile
  attn-compile/Header.cpp
  attn-compile/Launches.cpp
  attn-compile/Link.cpp
  attn-compile/Main.cpp
  attn-compile/MlirInterface.cpp
  attn-compile/Report.cpp
)
target_link_libraries(attn-compile PRIVATE
  attn_tool_support CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(attn-run
  attn-run/Compare.cpp
  attn-run/Device.cpp
  attn-run/Execution.cpp
  attn-run/Inputs.cpp
  attn-run/Main.cpp
  attn-run/Npy.cpp
  attn-run/Program.cpp
  attn-run/Run.cpp
  attn-run/Tensor.cpp
)
target_link_libraries(attn-run PRIVATE attn_tool_support CLI11::CLI11)

# CLI11 is slow to optimise, and parses one command line.
set_source_files_properties(attn-compile/Main.cpp attn-compile/Report.cpp attn-run/Main.cpp
  PROPERTIES COMPILE_OPTIONS -O0)

foreach(tool attn-opt attn-compile attn-run)
  attn_export(${tool} Compiler ${tool})
endforeach()
