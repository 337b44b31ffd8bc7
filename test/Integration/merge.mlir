// Joining results over disjoint keys.

// RUN: %check_sparingly

// CPU: three_parts(
// GPU-DAG: three_parts{{[^ ]* +sm_[^ ]+ +-}}

!out = tensor<2x4x127x72xbf16>
!lse = tensor<2x4x127xf32>
func.func @three_parts(%out0: !out, %out1: !out, %out2: !out,
                       %lse0: !lse, %lse1: !lse, %lse2: !lse) -> (!out, !lse) {
  %o = tensor.empty() : !out
  %l = tensor.empty() : !lse
  %out, %lse = attn.merge parts(%out0, %out1, %out2 : !out, !out, !out)
      lses(%lse0, %lse1, %lse2 : !lse, !lse, !lse)
      outs(%o, %l : !out, !lse) -> !out, !lse
  return %out, %lse : !out, !lse
}

// CPU: backward(
func.func @backward(%out0: !out, %out1: !out, %out2: !out, %lse0: !lse, %lse1: !lse, %lse2: !lse,
                    %dout: !out, %dlse: !lse) -> (!out, !out, !out, !lse, !lse, !lse) {
  %o = tensor.empty() : !out
  %l = tensor.empty() : !lse
  %d:6 = attn.merge_backward parts(%out0, %out1, %out2 : !out, !out, !out)
      lses(%lse0, %lse1, %lse2 : !lse, !lse, !lse) grads(%dout, %dlse : !out, !lse)
      outs(%o, %o, %o, %l, %l, %l : !out, !out, !out, !lse, !lse, !lse)
      -> !out, !out, !out, !lse, !lse, !lse
  return %d#0, %d#1, %d#2, %d#3, %d#4, %d#5 : !out, !out, !out, !lse, !lse, !lse
}

!row = tensor<5xf32>
!one = tensor<f32>

// A part that is empty and holds NaN spoils no gradient.
// CPU: empty_part(
func.func @empty_part(%part: !row, %lse: !one, %dout: !row) -> (!row, !row, !one, !one) {
  %nan = arith.constant 0x7FC00000 : f32
  %never = arith.constant 0xFF800000 : f32
  %o = tensor.empty() : !row
  %l = tensor.empty() : !one
  %junk = linalg.fill ins(%nan : f32) outs(%o : !row) -> !row
  %none = linalg.fill ins(%never : f32) outs(%l : !one) -> !one
  %d:4 = attn.merge_backward parts(%junk, %part : !row, !row) lses(%none, %lse : !one, !one)
      grads(%dout : !row) outs(%o, %o, %l, %l : !row, !row, !one, !one) -> !row, !row, !one, !one
  return %d#0, %d#1, %d#2, %d#3 : !row, !row, !one, !one
}
