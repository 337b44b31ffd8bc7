// The rules on attn.gather and its backward.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3x?xf32>
!o = tensor<1x5x2x8xf16>
func.func @dynamic_elements(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{samples 0 must be bf16, f16 or f32, and [B,Q,H,S] or [B,Q,H,S,K] with a static K from 1 to 8, but is 'tensor<1x5x2x3x?xf32>'}}
  %0 = attn.gather ins(%v : !v) samples(%s : !s) outs(%o : !o) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3xi32>
!o = tensor<1x5x2x8xf16>
func.func @integers(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{samples 0 must be bf16, f16 or f32, and [B,Q,H,S] or [B,Q,H,S,K] with a static K from 1 to 8, but is 'tensor<1x5x2x3xi32>'}}
  %0 = attn.gather ins(%v : !v) samples(%s : !s) outs(%o : !o) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3xf32>
!o = tensor<1x5x2x8xf32>
func.func @out_type(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{out must have rank 4 and element type 'f16'}}
  %0 = attn.gather ins(%v : !v) samples(%s : !s) outs(%o : !o) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !o
  return
}

// -----

!v = tensor<1x9x2x257xf16>
!s = tensor<1x5x2x3xf32>
!o = tensor<1x5x2x8xf16>
func.func @channels(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{the head size of values must be from 1 to 256, but axis 3 of values is 257}}
  %0 = attn.gather ins(%v : !v) samples(%s : !s) outs(%o : !o) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !o
  return
}

// -----

!v = tensor<1x9x4x8xf16>
!s = tensor<1x5x2x3xf32>
!o = tensor<1x5x2x8xf16>
func.func @heads(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{values and samples 0 must have the same number of heads, but axis 2 of samples 0 is 2 and axis 2 of values is 4}}
  %0 = attn.gather ins(%v : !v) samples(%s : !s) outs(%o : !o) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3xf32>
!o = tensor<1x9x2x8xf16>
func.func @queries(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{samples 0 and out must have the same length}}
  %0 = attn.gather ins(%v : !v) samples(%s : !s) outs(%o : !o) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3x2xf32>
!o = tensor<1x5x2x8xf16>
func.func @arguments(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{the region must take ('i32', 'i32', 'i32', 'i32', 'f32', 'f32')}}
  %0 = attn.gather ins(%v : !v) samples(%s : !s) outs(%o : !o) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3xf32>
!o = tensor<1x5x2x8xf16>
func.func @half_a_tap(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{the region must yield a row and a weight for each of 1 to 8 taps, but yields 1 values}}
  %0 = attn.gather ins(%v : !v) samples(%s : !s) outs(%o : !o) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i : i32
    } -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3xf32>
!o = tensor<1x5x2x8xf16>
func.func @weight_first(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{the region must yield ('i32', 'f32'), but yields ('f32', 'i32')}}
  %0 = attn.gather ins(%v : !v) samples(%s : !s) outs(%o : !o) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %w, %i : f32, i32
    } -> !o
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3xf32>
!o = tensor<1x5x2x8xf16>
func.func @missing_gradient(%v: !v, %s: !s, %o: !o) {
  // expected-error @below {{outs must be the gradients of values, samples 0, but there are 1}}
  %0:1 = attn.gather_backward ins(%v : !v) samples(%s : !s) grads(%o : !o)
      outs(%v : !v) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !v
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3xf32>
!o = tensor<1x5x2x8xf16>
!d = tensor<1x5x2x3xi32>
func.func @integer_gradient(%v: !v, %s: !s, %o: !o, %d: !d) {
  // expected-error @below {{the gradient of samples 0 must be bf16, f16 or f32, with rank 4}}
  %0:2 = attn.gather_backward ins(%v : !v) samples(%s : !s) grads(%o : !o)
      outs(%v, %d : !v, !d) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !v, !d
  return
}

// -----

!v = tensor<1x9x2x8xf16>
!s = tensor<1x5x2x3xf32>
!o = tensor<1x5x2x8xf16>
!d = tensor<1x5x2x4xf32>
func.func @gradient_size(%v: !v, %s: !s, %o: !o, %d: !d) {
  // expected-error @below {{samples 0 and the gradient of samples 0 must have the same size}}
  %0:2 = attn.gather_backward ins(%v : !v) samples(%s : !s) grads(%o : !o)
      outs(%v, %d : !v, !d) {
    ^bb0(%b: i32, %i: i32, %h: i32, %n: i32, %w: f32):
      attn.yield %i, %w : i32, f32
    } -> !v, !d
  return
}
