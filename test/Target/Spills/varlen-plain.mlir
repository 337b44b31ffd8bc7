// Packed sequences with no mask, in both forms of backward.

// REQUIRES: ptxas
// RUN: %fits %s sm_89 64xbf16
// RUN: %fits %s sm_100a 128xbf16

!t = tensor<1x?x?x128xbf16>
!rows = tensor<1x?x?xf32>
!starts = tensor<?xi32>
func.func @varlen(%q: !t, %k: !t, %v: !t, %out: !t, %starts: !starts, %lse: !rows) -> (!t, !t, !t) {
  %d:3 = attn.varlen_backward ins(%q, %k, %v : !t, !t, !t) saved(%out, %lse : !t, !rows)
      grads(%out : !t) offsets(%starts, %starts : !starts, !starts)
      outs(%q, %k, %v : !t, !t, !t) -> !t, !t, !t
  return %d#0, %d#1, %d#2 : !t, !t, !t
}

func.func @repeatable(%q: !t, %k: !t, %v: !t, %out: !t, %starts: !starts, %lse: !rows)
    -> (!t, !t, !t) {
  %d:3 = attn.varlen_backward ins(%q, %k, %v : !t, !t, !t) saved(%out, %lse : !t, !rows)
      grads(%out : !t) offsets(%starts, %starts : !starts, !starts) deterministic
      outs(%q, %k, %v : !t, !t, !t) -> !t, !t, !t
  return %d#0, %d#1, %d#2 : !t, !t, !t
}
