// RUN: attn-opt %s --attn-check-shapes --cse | FileCheck %s --implicit-check-not=cf.assert

// The verifier has checked every rule already.
// CHECK-LABEL: @static(
func.func @static(%x: tensor<1x2x8x8xf32>) -> tensor<1x2x8x8xf32> {
  %out = attn.dense ins(%x, %x, %x : tensor<1x2x8x8xf32>, tensor<1x2x8x8xf32>, tensor<1x2x8x8xf32>)
      causal outs(%x : tensor<1x2x8x8xf32>) -> tensor<1x2x8x8xf32>
  return %out : tensor<1x2x8x8xf32>
}

!x = tensor<1x4x300x8xf32>

// Only the rules that read the dynamic size are left, and each names its op.
// CHECK-LABEL: @dynamic_length(
// CHECK:     %[[LENGTH:.*]] = tensor.dim %arg1
// CHECK-DAG: arith.cmpi sge, %[[LENGTH]], %c0
// CHECK-DAG: arith.cmpi sle, %[[LENGTH]], %c536870912
// CHECK:     cf.assert {{.*}} "attn.dense: the length of k must be from 0 to 536870912"
// CHECK:     cf.assert {{.*}} "attn.dense: k and v must have the same length"
// CHECK:     cf.assert {{.*}} "attn.dense: causal, a window and slopes need align unless q and k have the same length"
// CHECK:     attn.dense
func.func @dynamic_length(%x: !x, %k: tensor<1x4x?x8xf32>) -> !x {
  %out = attn.dense ins(%x, %k, %x : !x, tensor<1x4x?x8xf32>, !x) causal outs(%x : !x) -> !x
  return %out : !x
}

// The check itself does not divide by zero.
// CHECK-LABEL: @dynamic_groups(
// CHECK: %[[HEADS:.*]] = tensor.dim %arg1
// CHECK: %[[DIVISOR:.*]] = arith.maxsi %[[HEADS]], %c1
// CHECK: arith.divui %c4, %[[DIVISOR]]
// CHECK: cf.assert {{.*}} "attn.online: the heads of k must divide those of q"
// CHECK: cf.assert {{.*}} "attn.online: k and v must have the same number of heads"
func.func @dynamic_groups(%x: !x, %k: tensor<1x?x300x8xf32>) -> !x {
  %out = attn.online ins(%x, %k, %x : !x, tensor<1x?x300x8xf32>, !x) outs(%x : !x) -> !x
  return %out : !x
}

// CHECK-LABEL: @broadcast(
// CHECK:     %[[ROWS:.*]] = tensor.dim %arg1
// CHECK-DAG: %[[ALL:.*]] = arith.cmpi eq, %[[ROWS]], %c300
// CHECK-DAG: %[[ONE:.*]] = arith.cmpi eq, %[[ROWS]], %c1
// CHECK:     %[[EITHER:.*]] = arith.ori %[[ALL]], %[[ONE]]
// CHECK:     cf.assert %[[EITHER]], "attn.dense: axis 2 of bias must be 1 or the length of q"
func.func @broadcast(%x: !x, %bias: tensor<1x1x?x300xf32>) -> !x {
  %out = attn.dense ins(%x, %x, %x : !x, !x, !x) bias(%bias : tensor<1x1x?x300xf32>)
      outs(%x : !x) -> !x
  return %out : !x
}

// 300 keys are three tiles.
// CHECK-LABEL: @list_width(
// CHECK: %[[WIDTH:.*]] = tensor.dim %arg1
// CHECK: arith.cmpi eq, %[[WIDTH]], %c5
// CHECK: cf.assert {{.*}} "attn.skip_list: a row of the write list must hold 2 values, and 1 for every 128 keys"
func.func @list_width(%x: !x, %list: tensor<1x4x3x?xi16>) -> !x {
  %out, %next = attn.skip_list ins(%x, %x, %x : !x, !x, !x)
      outs(%x, %list : !x, tensor<1x4x3x?xi16>) -> !x, tensor<1x4x3x?xi16>
  return %out : !x
}

// CHECK-LABEL: @buffers(
// CHECK: memref.dim %arg1
// CHECK: cf.assert {{.*}} "attn.merge: out and lse 0 must have the same size"
func.func @buffers(%part: memref<3x8xf32>, %lse: memref<?xf32>, %out: memref<3x8xf32>) {
  attn.merge parts(%part : memref<3x8xf32>) lses(%lse : memref<?xf32>)
      outs(%out : memref<3x8xf32>)
  return
}

// A gradient is checked like what it belongs to, whether it is read or written.
// CHECK-LABEL: @gradients(
// CHECK: cf.assert {{.*}} "attn.dense_backward: q and the gradient of out must have the same length"
// CHECK: cf.assert {{.*}} "attn.dense_backward: k and the gradient of k must have the same size"
func.func @gradients(%x: !x, %lse: tensor<1x4x300xf32>, %d: tensor<1x4x?x8xf32>) -> !x {
  %all:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, tensor<1x4x300xf32>) grads(%d : tensor<1x4x?x8xf32>)
      outs(%x, %d, %x : !x, tensor<1x4x?x8xf32>, !x) -> !x, tensor<1x4x?x8xf32>, !x
  return %all#0 : !x
}

// CHECK-LABEL: @index(
// CHECK: cf.assert {{.*}} "attn.gumbel: q and the index must have the same number of heads"
func.func @index(%x: !x, %index: tensor<1x?x300xi32>) -> !x {
  %all:2 = attn.gumbel ins(%x, %x, %x : !x, !x, !x)
      outs(%x, %index : !x, tensor<1x?x300xi32>) -> !x, tensor<1x?x300xi32>
  return %all#0 : !x
}
