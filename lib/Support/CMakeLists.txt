attn_library(AttnSupport
  Adjoint.cpp Divisor.cpp Expr.cpp Generic.cpp Math.cpp Outline.cpp Simplify.cpp
  LINK MLIRArithDialect MLIRFuncDialect MLIRGPUDialect MLIRLinalgDialect
       MLIRMathDialect MLIRMemRefDialect MLIRSCFDialect MLIRTensorDialect
       MLIRTransforms)
