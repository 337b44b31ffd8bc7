// RUN: attn-opt %s --convert-host-to-llvm | FileCheck %s

// CHECK: llvm.intr.minimum({{.*}}) : (vector<4xf32>, vector<4xf32>)
// CHECK: llvm.intr.maximum({{.*}}) : (vector<4xf32>, vector<4xf32>)
func.func private @clamp(%x: vector<4xf32>, %low: vector<4xf32>, %high: vector<4xf32>) -> vector<4xf32> {
  %y = math.clampf %x to [%low, %high] : vector<4xf32>
  return %y : vector<4xf32>
}
