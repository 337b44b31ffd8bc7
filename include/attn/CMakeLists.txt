foreach(folder Conversion Dialect/Attn/IR Dialect/Attn/Transforms Dialect/Ptx/IR
               Dialect/Tile/IR Dialect/Tile/Transforms)
  add_subdirectory(${folder})
endforeach()
