// RUN: attn-opt %s --attn-differentiate | FileCheck %s

!t = tensor<1x2x8x8xf16>
!lse = tensor<1x2x8xf32>
!m = tensor<1x8x8xi32>
!blank = tensor<2x8xf32>

// Gradients come in the order of the inputs, and a constant has none.
// CHECK-LABEL: @listed_backward(
// CHECK:       %[[D:.*]]:5 = attn.indexed_neighborhood_backward ins(%arg1, %arg2, %arg3 :
// CHECK-SAME:    members(%arg4 : {{.*}}) bias_grad blank_v_grad outs(
// CHECK:       return %[[D]]#4, %[[D]]#0, %[[D]]#1, %[[D]]#2, %[[D]]#3 :
func.func @listed(%bv: !blank, %q: !t, %k: !t, %v: !t, %m: !m, %bias: !t,
                  %bk: !blank {attn.constant}) -> (!t, !lse) attributes {attn.differentiable} {
  %l = tensor.empty() : !lse
  %out, %lse = attn.indexed_neighborhood ins(%q, %k, %v : !t, !t, !t) members(%m : !m)
      bias(%bias : !t) blank_k(%bk : !blank) blank_v(%bv : !blank)
      outs(%q, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}
