foreach(folder Support Dialect Target Conversion Pipelines CAPI)
  add_subdirectory(${folder})
endforeach()
