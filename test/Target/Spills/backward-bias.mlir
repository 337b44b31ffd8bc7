// An atomic addition for each pair.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 64xbf16 256xbf16
// RUN: %fits %s sm_89 128xbf16

!t = tensor<?x?x?x128xbf16>
!rows = tensor<?x?x?xf32>
func.func @backward_bias(%q: !t, %k: !t, %v: !t, %dout: !t, %scale: f32,
    %out: !t, %lse: !rows, %bias: tensor<?x?x?x?xbf16>)
    -> (!t, !t, !t, tensor<?x?x?x?xbf16>) {
  %d:4 = attn.dense_backward ins(%q, %k, %v : !t, !t, !t)
      saved(%out, %lse : !t, !rows) grads(%dout : !t) scale(%scale)
      bias(%bias : tensor<?x?x?x?xbf16>) bias_grad
      outs(%q, %k, %v, %bias : !t, !t, !t, tensor<?x?x?x?xbf16>) -> !t, !t, !t, tensor<?x?x?x?xbf16>
  return %d#0, %d#1, %d#2, %d#3 : !t, !t, !t, tensor<?x?x?x?xbf16>
}
