// RUN: attn-opt %s --convert-host-to-llvm | FileCheck %s

// Calls of libm pass through the func dialect, which this input does not load.

// CHECK: llvm.call @log1pf(
llvm.func @near_zero(%x: f32) -> f32 {
  %y = math.log1p %x : f32
  llvm.return %y : f32
}
