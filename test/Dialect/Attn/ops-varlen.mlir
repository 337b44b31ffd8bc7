// The ops on packed sequences in the custom form, the generic one and bytecode, and on buffers.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s
// RUN: attn-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --implicit-check-not=tensor

!t = tensor<1x?x?x64xf16>
!lse = tensor<1x?x?xf32>
!starts = tensor<?xi32>
!heads = tensor<?x?xf32>

// CHECK-LABEL: @varlen(
// CHECK:      attn.varlen ins({{[^)]*}}) offsets(%arg2, %arg3 : {{[^)]*}}) outs(
// CHECK:      offsets(%arg2, %arg2 : {{[^)]*}}) scale(%arg5) causal align(bottom_right)
// CHECK-SAME: left(%arg4) right(%arg4) softcap(%arg5) slopes(%arg6 : {{[^)]*}})
// CHECK-SAME: sink(%arg6 : {{[^)]*}}) dropout(%arg5) seed(%arg7 : i64) outs(
func.func @varlen(%x: !t, %l: !lse, %a: !starts, %b: !starts, %n: index, %f: f32, %h: !heads,
                  %seed: i64) -> !t {
  %plain = attn.varlen ins(%x, %x, %x : !t, !t, !t) offsets(%a, %b : !starts, !starts)
      outs(%x : !t) -> !t
  %all:2 = attn.varlen ins(%plain, %x, %x : !t, !t, !t) offsets(%a, %a : !starts, !starts)
      seed(%seed : i64) dropout(%f) sink(%h : !heads) slopes(%h : !heads) softcap(%f) right(%n)
      left(%n) align(bottom_right) causal scale(%f) outs(%x, %l : !t, !lse) -> !t, !lse
  return %all#0 : !t
}

// CHECK-LABEL: @varlen_backward(
// CHECK:      grads(%arg0, %arg1 : {{[^)]*}}) offsets(%arg2, %arg2 : {{[^)]*}})
// CHECK-SAME: slopes_grad sink_grad deterministic outs(
func.func @varlen_backward(%x: !t, %l: !lse, %a: !starts, %h: !heads) -> !heads {
  %all:5 = attn.varlen_backward ins(%x, %x, %x : !t, !t, !t) saved(%x, %l : !t, !lse)
      grads(%x, %l : !t, !lse) offsets(%a, %a : !starts, !starts)
      deterministic sink_grad slopes_grad sink(%h : !heads) slopes(%h : !heads)
      outs(%x, %x, %x, %h, %h : !t, !t, !t, !heads, !heads) -> !t, !t, !t, !heads, !heads
  return %all#4 : !heads
}

// CHECK-LABEL: @online(
// CHECK: attn.online ins({{[^)]*}}) offsets(%arg2, %arg3 : {{[^)]*}}) outs(
// CHECK: attn.online_backward {{.*}} offsets(%arg2, %arg3 : {{[^)]*}}) outs(
func.func @online(%x: !t, %l: !lse, %a: !starts, %b: !starts) -> !t {
  %out = attn.online ins(%x, %x, %x : !t, !t, !t) offsets(%a, %b : !starts, !starts)
      outs(%x : !t) -> !t
  %gradients:3 = attn.online_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%out, %l : !t, !lse) grads(%x : !t) offsets(%a, %b : !starts, !starts)
      outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
  return %gradients#0 : !t
}
