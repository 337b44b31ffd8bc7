// Only the llvm dialect is left, which upstream's translation takes as it is.

// RUN: attn-opt %s --attn-lower | mlir-translate --mlir-to-llvmir \
// RUN:   | FileCheck %s --check-prefix=CPU --implicit-check-not=attnRtLaunch
// CPU: @attn_module = constant
// CPU: call void @attnRtParallel(

// RUN: attn-opt %s --attn-lower="target=sm_89 symbol=mine" | mlir-translate --mlir-to-llvmir \
// RUN:   | FileCheck %s --check-prefix=AMPERE --implicit-check-not=attnRtTensorMap
// AMPERE: .target sm_80{{.*}}mma.sync.aligned.m16n8k16
// AMPERE: @mine = constant

// RUN: attn-opt %s --attn-lower=target=sm_90a | mlir-translate --mlir-to-llvmir \
// RUN:   | FileCheck %s --check-prefix=HOPPER
// HOPPER: .target sm_90a{{.*}}wgmma.mma_async
// HOPPER: call void @attnRtTensorMap(

// RUN: not attn-opt %s --attn-lower=target=sm_75 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: the target must be one of cpu, sm_89, sm_90a, sm_100a, but is 'sm_75'

!t = tensor<1x2x200x64xf16>
func.func @attend(%q: !t, %k: !t, %v: !t) -> !t {
  %empty = tensor.empty() : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t) outs(%empty : !t) -> !t
  return %out : !t
}
