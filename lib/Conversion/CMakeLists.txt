attn_library(AttnConversion
  AllocsToWorkspace/AllocsToWorkspace.cpp
  AttnToTile/Addressable.cpp
  AttnToTile/AttnToTile.cpp
  AttnToTile/Forward.cpp
  AttnToTile/WorkOrder.cpp
  HostToLLVM/HostToLLVM.cpp
  HostToLLVM/Record.cpp
  HostToLLVM/RuntimeCalls.cpp
  HostToLLVM/Wrappers.cpp
  KernelsToBinary/KernelsToBinary.cpp
  KernelsToLLVM/KernelsToLLVM.cpp
  KernelsToLLVM/PtxToLLVM.cpp
  LoopsToTasks/LoopsToTasks.cpp
  NVVMToEmulator/Accesses.cpp
  NVVMToEmulator/Copies.cpp
  NVVMToEmulator/NVVMToEmulator.cpp
  NVVMToEmulator/Products.cpp
  NVVMToEmulator/Rewriter.cpp
  NVVMToEmulator/Threads.cpp
  NVVMToEmulator/WarpMatrices.cpp
  TileToNVVM/Ampere/Ampere.cpp
  TileToNVVM/Ampere/Products.cpp
  TileToNVVM/Ampere/Rings.cpp
  TileToNVVM/Fragments.cpp
  TileToNVVM/Hopper/Hopper.cpp
  TileToNVVM/Hopper/Products.cpp
  TileToNVVM/Hopper/Rings.cpp
  TileToNVVM/Hopper/Roles.cpp
  TileToNVVM/Kernel.cpp
  TileToNVVM/Stores.cpp
  TileToNVVM/TileToNVVM.cpp
  TileToNVVM/Unroller.cpp
  TileToNVVM/Warp.cpp
  LINK AttnPtxDialect AttnTarget AttnTileDialect AttnTransforms MLIRArithToLLVM
       MLIRArithTransforms MLIRControlFlowToLLVM MLIRFuncToLLVM
       MLIRGPUToNVVMTransforms MLIRLinalgTransforms MLIRMathToLibm MLIRMathToLLVM
       MLIRMathTransforms MLIRMemRefToLLVM MLIRNVVMToLLVM MLIRTargetLLVMIRExport
       MLIRUBToLLVM)
