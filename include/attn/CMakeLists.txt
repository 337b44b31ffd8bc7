foreach(folder Conversion Dialect/Attn/IR Dialect/Attn/Transforms Dialect/Ptx/IR
               Dialect/Tile/IR Dialect/Tile/Transforms)
  add_subdirectory(${folder})
endforeach()

# Only what is stable: the attn dialect, its passes and --attn-lower.
file(GLOB definitions CONFIGURE_DEPENDS
  RELATIVE ${PROJECT_SOURCE_DIR}/include Dialect/Attn/IR/*.td)
attn_install_headers(MLIR ${definitions}
  attn/Dialect/Attn/IR/Attn.h
  attn/Dialect/Attn/IR/AttnDialect.h.inc
  attn/Dialect/Attn/IR/AttnEnums.h.inc
  attn/Dialect/Attn/IR/AttnInterfaces.h.inc
  attn/Dialect/Attn/IR/AttnOps.h.inc
  attn/Dialect/Attn/IR/ShapeRules.h
  attn/Dialect/Attn/Transforms/Passes.h
  attn/Dialect/Attn/Transforms/Passes.h.inc
  attn/Pipelines/Pipelines.h)
