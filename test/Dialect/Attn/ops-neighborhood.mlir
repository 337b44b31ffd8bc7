// The ops on a grid in the custom form, the generic one and bytecode, and on buffers.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s
// RUN: attn-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --implicit-check-not=tensor

!t = tensor<?x?x?x32xf16>
!lse = tensor<?x?x?xf32>
!bias = tensor<?x5x7x13xf32>

// CHECK-LABEL: @neighborhood(
// CHECK:      attn.neighborhood ins({{[^)]*}}) grid(%arg2) kernel [8] outs(
// CHECK:      grid(%arg2, %arg3) kernel [4, 6] stride [2, 6] outs(
// CHECK:      grid(%arg2, %arg3, %arg2) kernel [3, 4, 7] dilation [1, 2, 3]
// CHECK-SAME: causal [true, false, false] scale(%arg4) position_bias(%arg5 : {{[^)]*}})
// CHECK-SAME: extra_k(%arg6 : {{[^)]*}}) extra_v(%arg7 : {{[^)]*}}) outs(
func.func @neighborhood(%x: !t, %l: !lse, %m: index, %n: index, %f: f32, %bias: !bias,
                        %keys: !t, %values: !t) -> !t {
  %plain = attn.neighborhood ins(%x, %x, %x : !t, !t, !t) grid(%m) kernel [8] outs(%x : !t) -> !t
  %strided = attn.neighborhood ins(%plain, %x, %x : !t, !t, !t)
      grid(%m, %n) kernel [4, 6] stride [2, 6] outs(%x : !t) -> !t
  %all:2 = attn.neighborhood ins(%strided, %x, %x : !t, !t, !t) grid(%m, %n, %m) kernel [3, 4, 7]
      extra_v(%values : !t) extra_k(%keys : !t) position_bias(%bias : !bias) scale(%f)
      causal [true, false, false] dilation [1, 2, 3] outs(%x, %l : !t, !lse) -> !t, !lse
  return %all#0 : !t
}

// CHECK-LABEL: @neighborhood_backward(
// CHECK:      saved(%arg0, %arg1 : {{[^)]*}}) grads(%arg0 : {{[^)]*}}) grid(%arg2) kernel [8]
// CHECK-SAME: stride [4] outs(
// CHECK:      grads(%arg0, %arg1 : {{[^)]*}}) grid(%arg2, %arg2, %arg2) kernel [3, 4, 7]
// CHECK-SAME: position_bias(%arg3 : {{[^)]*}}) extra_k(%arg0 : {{[^)]*}}) extra_v(
// CHECK-SAME: position_bias_grad deterministic outs(
func.func @neighborhood_backward(%x: !t, %l: !lse, %n: index, %bias: !bias) -> !bias {
  %plain:3 = attn.neighborhood_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%x, %l : !t, !lse) grads(%x : !t) grid(%n) kernel [8] stride [4]
      outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
  %all:6 = attn.neighborhood_backward ins(%plain#0, %x, %x : !t, !t, !t)
      saved(%x, %l : !t, !lse) grads(%x, %l : !t, !lse) grid(%n, %n, %n) kernel [3, 4, 7]
      deterministic position_bias_grad position_bias(%bias : !bias)
      extra_k(%x : !t) extra_v(%x : !t)
      outs(%x, %x, %x, %x, %x, %bias : !t, !t, !t, !t, !t, !bias) -> !t, !t, !t, !t, !t, !bias
  return %all#5 : !bias
}

// CHECK-LABEL: @online(
// CHECK:      attn.online ins({{[^)]*}}) grid(%arg2, %arg3) dilation [2, 1] outs({{[^)]*}}) visit {
// CHECK:      } score {
// CHECK:      } mask {
// CHECK:      attn.online_backward {{.*}} grid(%arg2) dilation [3] outs(
func.func @online(%x: !t, %l: !lse, %m: index, %n: index) -> !t {
  %out = attn.online ins(%x, %x, %x : !t, !t, !t) dilation [2, 1] grid(%m, %n)
      outs(%x : !t) visit {
  ^bb0(%axis: i32, %length: i32, %first: i32, %last: i32):
    attn.yield %first, %length, %last, %length : i32, i32, i32, i32
  } score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32, %iy: i32, %ix: i32, %jy: i32, %jx: i32):
    attn.yield %s : f32
  } mask {
  ^bb0(%axis: i32, %length: i32, %i: i32, %j: i32):
    %visible = arith.cmpi sge, %j, %i : i32
    attn.yield %visible : i1
  } -> !t
  %gradients:3 = attn.online_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%out, %l : !t, !lse) grads(%x : !t) grid(%m) dilation [3]
      outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
  return %gradients#0 : !t
}
