attn_library(AttnSupport Expr.cpp Generic.cpp Outline.cpp Simplify.cpp
  LINK MLIRArithDialect MLIRFuncDialect MLIRGPUDialect MLIRLinalgDialect
       MLIRMathDialect MLIRMemRefDialect MLIRSCFDialect MLIRTensorDialect
       MLIRTransforms)
