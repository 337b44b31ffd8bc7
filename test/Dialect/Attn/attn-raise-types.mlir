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

// On a GPU, only f32 may have a dynamic head size.
// CHECK-LABEL: @widened_dynamic_head
// CHECK:         attn.dense ins({{[^)]*}}xf32>)
func.func @widened_dynamic_head(%x: tensor<8x?xbf16>, %like: tensor<8x?xf32>) -> tensor<8x?xbf16> {
  %zero = arith.constant 0.0 : f32
  %none = arith.constant dense<0.0> : tensor<8x8xf32>
  %wide = linalg.map { arith.extf } ins(%x : tensor<8x?xbf16>) outs(%like : tensor<8x?xf32>)
  %s = linalg.contract indexing_maps = [affine_map<(i, j, d) -> (i, d)>,
      affine_map<(i, j, d) -> (j, d)>, affine_map<(i, j, d) -> (i, j)>]
      ins(%wide, %wide : tensor<8x?xf32>, tensor<8x?xf32>) outs(%none : tensor<8x8xf32>) -> tensor<8x8xf32>
  %p = linalg.softmax dimension(1) ins(%s : tensor<8x8xf32>) outs(%none : tensor<8x8xf32>) -> tensor<8x8xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%like : tensor<8x?xf32>) -> tensor<8x?xf32>
  %out = linalg.matmul ins(%p, %wide : tensor<8x8xf32>, tensor<8x?xf32>)
      outs(%zeros : tensor<8x?xf32>) -> tensor<8x?xf32>
  %rounded = linalg.map { arith.truncf } ins(%out : tensor<8x?xf32>) outs(%x : tensor<8x?xbf16>)
  return %rounded : tensor<8x?xbf16>
}
