// The fused kernel, with no region.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 64xbf16 128xbf16 256xbf16
// RUN: %fits %s sm_89 64xbf16 128xbf16 256xbf16
// RUN: %fits %s sm_100a 128xbf16

!t = tensor<?x?x?x128xbf16>
!rows = tensor<?x?x?xf32>
func.func @backward(%q: !t, %k: !t, %v: !t, %dout: !t, %scale: f32,
    %out: !t, %lse: !rows)
    -> (!t, !t, !t) {
  %d:3 = attn.dense_backward ins(%q, %k, %v : !t, !t, !t)
      saved(%out, %lse : !t, !rows) grads(%dout : !t) scale(%scale)
      outs(%q, %k, %v : !t, !t, !t) -> !t, !t, !t
  return %d#0, %d#1, %d#2 : !t, !t, !t
}
