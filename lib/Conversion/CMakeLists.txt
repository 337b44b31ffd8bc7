attn_library(AttnConversion
  AllocsToWorkspace/AllocsToWorkspace.cpp
  AttnToTile/Addressable.cpp
  AttnToTile/AttnToTile.cpp
  AttnToTile/Forward.cpp
  HostToLLVM/HostToLLVM.cpp
  HostToLLVM/Record.cpp
  HostToLLVM/RuntimeCalls.cpp
  HostToLLVM/Wrappers.cpp
  KernelsToBinary/KernelsToBinary.cpp
  KernelsToLLVM/KernelsToLLVM.cpp
  KernelsToLLVM/PtxToLLVM.cpp
  LoopsToTasks/LoopsToTasks.cpp
  TileToNVVM/Fragments.cpp
  TileToNVVM/Kernel.cpp
  TileToNVVM/Products.cpp
  TileToNVVM/Rings.cpp
  TileToNVVM/Roles.cpp
  TileToNVVM/Stores.cpp
  TileToNVVM/TileToNVVM.cpp
  LINK AttnPtxDialect AttnTarget AttnTileDialect AttnTransforms MLIRArithToLLVM
       MLIRArithTransforms MLIRControlFlowToLLVM MLIRFuncToLLVM
       MLIRGPUToNVVMTransforms MLIRLinalgTransforms MLIRMathToLLVM
       MLIRMathTransforms MLIRMemRefToLLVM MLIRNVVMToLLVM MLIRTargetLLVMIRExport
       MLIRUBToLLVM)
