// RUN: attn-opt %s --split-input-file --attn-outline --verify-diagnostics | FileCheck %s

!t = tensor<1x2x?x64xbf16>

// Equal ops share a function. What else the host has, dead or not, stays as it is.
// CHECK-LABEL: func.func @layers(
// CHECK-SAME:    %[[X:.*]]: tensor<1x2x?x64xbf16>, %[[GAIN:.*]]: tensor<f32>)
// CHECK-NEXT:    arith.constant 2 : index
// CHECK-NEXT:    %[[L:.*]] = tensor.dim
// CHECK-NEXT:    arith.addi %[[L]], %[[L]]
// CHECK-NEXT:    %[[A:.*]] = call @attention_dense(%[[X]], %[[L]])
// CHECK-NEXT:    %[[B:.*]] = call @attention_dense(%[[A]], %[[L]])
// CHECK-NEXT:    %[[C:.*]] = call @attention_dense_0(%[[B]], %[[L]])
// CHECK-NEXT:    call @attention_online(%[[C]], %[[L]], %[[GAIN]])
// CHECK:       func.func private @attention_dense(tensor<1x2x?x64xbf16> {bufferization.access = "read"}, index)
// CHECK-SAME:    llvm.emit_c_interface
// CHECK:       module @attention {
// CHECK-NEXT:    func.func @attention_dense(
// CHECK-NEXT:      arith.constant 5.000000e-01
// CHECK-NEXT:      tensor.empty
// CHECK-NEXT:      attn.dense
func.func @layers(%x: !t, %gain: tensor<f32>) -> !t {
  %c2 = arith.constant 2 : index
  %half = arith.constant 0.5 : f32
  %length = tensor.dim %x, %c2 : !t
  %unused = arith.addi %length, %length : index
  %empty = tensor.empty(%length) : !t
  %a = attn.dense ins(%x, %x, %x : !t, !t, !t) scale(%half) outs(%empty : !t) -> !t
  %b = attn.dense ins(%a, %a, %a : !t, !t, !t) scale(%half) outs(%empty : !t) -> !t
  %c = attn.dense ins(%b, %b, %b : !t, !t, !t) causal outs(%empty : !t) -> !t
  %d = attn.online ins(%c, %c, %c : !t, !t, !t) outs(%empty : !t) score {
  ^bb0(%s: f32, %batch: i32, %h: i32, %i: i32, %j: i32):
    %factor = tensor.extract %gain[] : tensor<f32>
    %score = arith.mulf %s, %factor : f32
    attn.yield %score : f32
  } -> !t
  return %d : !t
}

// -----

!m = memref<1x2x8x64xbf16>
func.func @on_buffers(%x: !m, %out: !m) {
  // expected-error @below {{must be on tensors to be outlined}}
  attn.dense ins(%x, %x, %x : !m, !m, !m) outs(%out : !m)
  return
}

// -----

!t = tensor<1x2x8x64xbf16>
func.func private @change(f32) -> f32
func.func @calls(%x: !t) -> !t {
  // expected-error @below {{cannot be outlined while it uses @change; inline first}}
  %out = attn.online ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %score = func.call @change(%s) : (f32) -> f32
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
