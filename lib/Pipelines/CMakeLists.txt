attn_library(AttnPipelines PUBLIC_NAME Passes
  Dialects.cpp Pipelines.cpp
  LINK AttnConversion AttnTileTransforms MLIRAffineToStandard
       MLIRArithValueBoundsOpInterfaceImpl MLIRBuiltinToLLVMIRTranslation
       MLIRFuncInlinerExtension MLIRGPUToLLVMIRTranslation
       MLIRLLVMToLLVMIRTranslation MLIRNVVMTarget MLIRNVVMToLLVMIRTranslation
       MLIRReconcileUnrealizedCasts MLIRSCFToControlFlow
       MLIRTensorInferTypeOpInterfaceImpl MLIRTensorTransforms)
