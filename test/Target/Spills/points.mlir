// The gradients of a long region, with few channels and so few registers to spare.

// REQUIRES: ptxas
// RUN: attn-compile %s --target sm_100a --report -o %t.so | FileCheck %s

// After the tile come the threads, the registers, the shared bytes and the spills.
// CHECK: attn_points_samples sm_100a - {{[0-9]+ [0-9]+ [0-9]+}} 0 -

!places = tensor<?x?x2xf32>
!offsets = tensor<?x?x?x?x2xf32>
!logits = tensor<?x?x?x?xf32>
!values = tensor<?x?x?x16xbf16>
!table = tensor<?x?x4xi32>
func.func @points(%queries: !places, %keys: !places, %offsets: !offsets, %logits: !logits,
                  %values: !values, %tau: f32, %table: !table, %side: index, %dout: !values)
    -> (!places, !offsets, !logits, !values, tensor<f32>) {
  %scalar = tensor.empty() : tensor<f32>
  %d:5 = attn.deformable_points_backward
      ins(%queries, %keys, %offsets, %logits, %values : !places, !places, !offsets, !logits, !values)
      tau(%tau : f32) nearest(%table : !table) grid(%side, %side) grads(%dout : !values)
      outs(%queries, %offsets, %logits, %values, %scalar : !places, !offsets, !logits, !values, tensor<f32>)
      -> !places, !offsets, !logits, !values, tensor<f32>
  return %d#0, %d#1, %d#2, %d#3, %d#4 : !places, !offsets, !logits, !values, tensor<f32>
}
