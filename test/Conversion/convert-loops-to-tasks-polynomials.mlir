// RUN: attn-opt %s --attn-bufferize --convert-loops-to-tasks=target=sm_90a | FileCheck %s

// Only an f16 is known to be small enough for the short sine and remainder.
// CHECK-LABEL: gpu.func @attn_narrow_map(
// CHECK-NOT:   {{math.sin|math.cos|math.erf|arith.remf}}
// CHECK-LABEL: gpu.func @attn_wide_map(
// CHECK:       math.sin
func.func @narrow(%x: tensor<100xf16>) -> tensor<100xf32> {
  %empty = tensor.empty() : tensor<100xf32>
  %y = linalg.map ins(%x : tensor<100xf16>) outs(%empty : tensor<100xf32>) (%half: f16, %unused: f32) {
    %angle = arith.extf %half : f16 to f32
    %sine = math.sin %angle : f32
    %cosine = math.cos %angle : f32
    %sum = arith.addf %sine, %cosine : f32
    %rest = arith.remf %angle, %angle : f32
    %all = arith.addf %sum, %rest : f32
    %result = math.erf %all : f32
    linalg.yield %result : f32
  }
  return %y : tensor<100xf32>
}

func.func @wide(%x: tensor<100xbf16>) -> tensor<100xf32> {
  %empty = tensor.empty() : tensor<100xf32>
  %y = linalg.map ins(%x : tensor<100xbf16>) outs(%empty : tensor<100xf32>) (%half: bf16, %unused: f32) {
    %angle = arith.extf %half : bf16 to f32
    %sine = math.sin %angle : f32
    linalg.yield %sine : f32
  }
  return %y : tensor<100xf32>
}
