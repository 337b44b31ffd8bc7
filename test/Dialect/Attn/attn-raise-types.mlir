// RUN: attn-opt %s --attn-raise | FileCheck %s

!tokens = tensor<8x16xbf16>
!scores = tensor<8x8xf32>
!out = tensor<8x16xf16>

// No one op converts between two float types of the same width.
// CHECK-LABEL: @bf16_to_f16
// CHECK:         %[[OUT:.*]] = attn.dense
// CHECK:         %[[FLAT:.*]] = tensor.collapse_shape %[[OUT]]
// CHECK:         linalg.generic {{.*}} ins(%[[FLAT]] :
// CHECK:         %[[WIDE:.*]] = arith.extf %{{.*}} : bf16 to f32
// CHECK-NEXT:    arith.truncf %[[WIDE]] : f32 to f16
func.func @bf16_to_f16(%q: !tokens, %kT: tensor<16x8xbf16>, %v: !tokens) -> !out {
  %zeros = arith.constant dense<0.0> : !scores
  %s = linalg.matmul ins(%q, %kT : !tokens, tensor<16x8xbf16>) outs(%zeros : !scores) -> !scores
  %p = linalg.softmax dimension(1) ins(%s : !scores) outs(%zeros : !scores) -> !scores
  %start = arith.constant dense<0.0> : !out
  %out = linalg.generic {indexing_maps = [affine_map<(i, d, j) -> (i, j)>,
      affine_map<(i, d, j) -> (j, d)>, affine_map<(i, d, j) -> (i, d)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%p, %v : !scores, !tokens) outs(%start : !out) {
  ^bb0(%weight: f32, %x: bf16, %before: f16):
    %wide = arith.extf %x : bf16 to f32
    %product = arith.mulf %weight, %wide : f32
    %term = arith.truncf %product : f32 to f16
    %after = arith.addf %before, %term : f16
    linalg.yield %after : f16
  } -> !out
  return %out : !out
}
