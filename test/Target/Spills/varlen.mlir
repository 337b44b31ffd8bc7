// Packed sequences, whose copies stop at a count.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 128xbf16
// RUN: %fits %s sm_89 128xf16
// RUN: %fits %s sm_100a 64xbf16 256xbf16

!t = tensor<1x?x?x128xbf16>
!rows = tensor<1x?x?xf32>
!starts = tensor<?xi32>
func.func @varlen(%q: !t, %k: !t, %v: !t, %starts: !starts, %keyStarts: !starts, %lse: !rows)
    -> (!t, !t, !t, !t) {
  %out = attn.varlen ins(%q, %k, %v : !t, !t, !t) offsets(%starts, %keyStarts : !starts, !starts)
      causal align(bottom_right) outs(%q : !t) -> !t
  %d:3 = attn.varlen_backward ins(%q, %k, %v : !t, !t, !t) saved(%out, %lse : !t, !rows)
      grads(%out : !t) offsets(%starts, %keyStarts : !starts, !starts) causal align(bottom_right)
      outs(%q, %k, %v : !t, !t, !t) -> !t, !t, !t
  return %out, %d#0, %d#1, %d#2 : !t, !t, !t, !t
}
