// RUN: attn-opt %s --split-input-file --attn-raise --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=attn.

// CHECK-COUNT-7: linalg.softmax

!t = tensor<8x16xf32>
!s = tensor<8x8xf32>
func.func @weights_returned(%q: !t, %k: tensor<16x8xf32>, %v: !t) -> (!t, !s) {
  %none = arith.constant dense<0.0> : !s
  %zeros = arith.constant dense<0.0> : !t
  %s = linalg.matmul ins(%q, %k : !t, tensor<16x8xf32>) outs(%none : !s) -> !s
  %p = linalg.softmax dimension(1) ins(%s : !s) outs(%none : !s) -> !s
  // expected-remark @below {{not raised to attention: the scores or the weights have another use}}
  %out = linalg.matmul ins(%p, %v : !s, !t) outs(%zeros : !t) -> !t
  return %out, %p : !t, !s
}

// -----

!t = tensor<8x16xf32>
!s = tensor<8x8xf32>
func.func @squared(%q: !t, %k: tensor<16x8xf32>, %v: !t) -> (!t) {
  %none = arith.constant dense<0.0> : !s
  %zeros = arith.constant dense<0.0> : !t
  %s = linalg.matmul ins(%q, %k : !t, tensor<16x8xf32>) outs(%none : !s) -> !s
  %p = linalg.softmax dimension(1) ins(%s : !s) outs(%none : !s) -> !s
  %changed = linalg.square ins(%p : !s) outs(%none : !s) -> !s
  // expected-remark @below {{not raised to attention: the weights are changed after the softmax}}
  %out = linalg.matmul ins(%changed, %v : !s, !t) outs(%zeros : !t) -> !t
  return %out : !t
}

// -----

!t = tensor<8x16xf32>
!s = tensor<8x8xf32>
func.func @residual(%q: !t, %k: tensor<16x8xf32>, %v: !t) -> (!t) {
  %none = arith.constant dense<0.0> : !s
  %zeros = arith.constant dense<0.0> : !t
  %s = linalg.matmul ins(%q, %k : !t, tensor<16x8xf32>) outs(%none : !s) -> !s
  %p = linalg.softmax dimension(1) ins(%s : !s) outs(%none : !s) -> !s
  // expected-remark @below {{not raised to attention: the product with v is added to something other than zeros}}
  %out = linalg.matmul ins(%p, %v : !s, !t) outs(%q : !t) -> !t
  return %out : !t
}

// -----

!t = tensor<8x16xf32>
!s = tensor<8x8xf32>
func.func @reordered(%q: !t, %k: tensor<16x8xf32>, %v: !t) -> (!t) {
  %none = arith.constant dense<0.0> : !s
  %zeros = arith.constant dense<0.0> : !t
  %s = linalg.matmul ins(%q, %k : !t, tensor<16x8xf32>) outs(%none : !s) -> !s
  %moved = tensor.insert_slice %s into %none[7, 0] [8, 8] [-1, 1] : !s into !s
  %p = linalg.softmax dimension(1) ins(%moved : !s) outs(%none : !s) -> !s
  // expected-remark @below {{not raised to attention: the scores are not an elementwise function of a product of q and k}}
  %out = linalg.matmul ins(%p, %v : !s, !t) outs(%zeros : !t) -> !t
  return %out : !t
}

// -----

!t = tensor<8x16xf64>
!s = tensor<8x8xf64>
func.func @doubles(%q: !t, %k: tensor<16x8xf64>, %v: !t) -> (!t) {
  %none = arith.constant dense<0.0> : !s
  %zeros = arith.constant dense<0.0> : !t
  %s = linalg.matmul ins(%q, %k : !t, tensor<16x8xf64>) outs(%none : !s) -> !s
  %p = linalg.softmax dimension(1) ins(%s : !s) outs(%none : !s) -> !s
  // expected-remark @below {{not raised to attention: q, k and v must all be bf16, f16 or f32, but are f64, f64 and f64}}
  %out = linalg.matmul ins(%p, %v : !s, !t) outs(%zeros : !t) -> !t
  return %out : !t
}

// -----

!t = tensor<8x512xf32>
!s = tensor<8x8xf32>
func.func @wide(%q: !t, %k: tensor<512x8xf32>, %v: !t) -> (!t) {
  %none = arith.constant dense<0.0> : !s
  %zeros = arith.constant dense<0.0> : !t
  %s = linalg.matmul ins(%q, %k : !t, tensor<512x8xf32>) outs(%none : !s) -> !s
  %p = linalg.softmax dimension(1) ins(%s : !s) outs(%none : !s) -> !s
  // expected-remark @below {{not raised to attention: a head size must be from 1 to 256, but is 512}}
  %out = linalg.matmul ins(%p, %v : !s, !t) outs(%zeros : !t) -> !t
  return %out : !t
}

// -----

// A softmax over the queries is no near match.
!t = tensor<8x16xf32>
!s = tensor<8x8xf32>
func.func @other_axis(%q: !t, %k: tensor<16x8xf32>, %v: !t) -> (!t) {
  %none = arith.constant dense<0.0> : !s
  %zeros = arith.constant dense<0.0> : !t
  %s = linalg.matmul ins(%q, %k : !t, tensor<16x8xf32>) outs(%none : !s) -> !s
  %p = linalg.softmax dimension(0) ins(%s : !s) outs(%none : !s) -> !s
  %out = linalg.matmul ins(%p, %v : !s, !t) outs(%zeros : !t) -> !t
  return %out : !t
}

// -----

!t = tensor<8x16xf32>
!s = tensor<8x8xf32>
func.func @divided_later(%q: !t, %k: tensor<16x8xf32>, %v: !t) -> (!t) {
  %none = arith.constant dense<0.0> : !s
  %zeros = arith.constant dense<0.0> : !t
  %s = linalg.matmul ins(%q, %k : !t, tensor<16x8xf32>) outs(%none : !s) -> !s
  %p = linalg.exp ins(%s : !s) outs(%none : !s) -> !s
  // expected-remark @below {{not raised to attention: the weights are not divided by their sum before the product with v}}
  %out = linalg.matmul ins(%p, %v : !s, !t) outs(%zeros : !t) -> !t
  return %out : !t
}
