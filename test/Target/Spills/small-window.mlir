// The small tiles, whose registers are limited so that several blocks are resident.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 32xbf16 64xf16
// RUN: %fits %s sm_89 128xbf16

!t = tensor<?x?x?x128xbf16>
!rows = tensor<?x?x?xf32>
func.func @small_window(%q: !t, %k: !t, %v: !t, %lse: !rows, %y: index, %x: index)
    -> (!t, !t, !t, !t) {
  %out = attn.neighborhood ins(%q, %k, %v : !t, !t, !t) grid(%y, %x) kernel [7, 7]
      outs(%q : !t) -> !t
  %d:3 = attn.neighborhood_backward ins(%q, %k, %v : !t, !t, !t) saved(%out, %lse : !t, !rows)
      grads(%out : !t) grid(%y, %x) kernel [7, 7] outs(%q, %k, %v : !t, !t, !t) -> !t, !t, !t
  return %out, %d#0, %d#1, %d#2 : !t, !t, !t, !t
}
