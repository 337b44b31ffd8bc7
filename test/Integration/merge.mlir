// Joining results over disjoint keys.

// RUN: %check_everywhere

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
