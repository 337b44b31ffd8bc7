// What upstream's clean-ups may do with the ops.

// RUN: attn-opt %s --inline --cse | FileCheck %s

!t = tensor<1x1x8x8xf32>
!m = memref<1x1x8x8xf32>

// CHECK-LABEL: @unused_on_tensors(
// CHECK-NEXT: return
func.func @unused_on_tensors(%x: !t) {
  %out = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  return
}

// CHECK-LABEL: @repeated_on_tensors(
// CHECK-NEXT: %[[OUT:.*]] = attn.dense
// CHECK-NEXT: return %[[OUT]], %[[OUT]]
func.func @repeated_on_tensors(%x: !t) -> (!t, !t) {
  %a = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  %b = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  return %a, %b : !t, !t
}

// CHECK-LABEL: @on_buffers(
// CHECK-COUNT-2: attn.online
func.func @on_buffers(%x: !m, %o: !m) {
  attn.online ins(%x, %x, %x : !m, !m, !m) outs(%o : !m)
  attn.online ins(%x, %x, %x : !m, !m, !m) outs(%o : !m)
  return
}

// The noise is a function of the seed, so that a draw may be shared or dropped.
// CHECK-LABEL: @noise(
// CHECK-NEXT: %[[NOISE:.*]] = attn.gumbel_noise seed(%arg1
// CHECK-NEXT: return %[[NOISE]], %[[NOISE]]
func.func @noise(%x: !t, %seed: i64, %other: i64) -> (!t, !t) {
  %a = attn.gumbel_noise seed(%seed : i64) outs(%x : !t) -> !t
  %b = attn.gumbel_noise seed(%seed : i64) outs(%x : !t) -> !t
  %unused = attn.gumbel_noise seed(%other : i64) outs(%x : !t) -> !t
  return %a, %b : !t, !t
}

// CHECK-LABEL: @backward_on_buffers(
// CHECK-COUNT-2: attn.online_backward
func.func @backward_on_buffers(%x: !m, %a: memref<1x1x8xi32>, %dq: !m, %dk: !m, %dv: !m) {
  attn.online_backward ins(%x, %x, %x : !m, !m, !m) saved(%a : memref<1x1x8xi32>) grads(%x : !m)
      argmax outs(%dq, %dk, %dv : !m, !m, !m)
  attn.online_backward ins(%x, %x, %x : !m, !m, !m) saved(%a : memref<1x1x8xi32>) grads(%x : !m)
      argmax outs(%dq, %dk, %dv : !m, !m, !m)
  return
}

func.func private @soften(%s: f32) -> f32 {
  %soft = math.tanh %s : f32
  return %soft : f32
}

// CHECK-LABEL: @call_in_a_region(
// CHECK:      ^bb0
// CHECK-NEXT: math.tanh
func.func @call_in_a_region(%x: !t) -> !t {
  %out = attn.online ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %soft = func.call @soften(%s) : (f32) -> f32
    attn.yield %soft : f32
  } -> !t
  return %out : !t
}
