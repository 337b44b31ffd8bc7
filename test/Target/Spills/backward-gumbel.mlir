// A sweep for the statistics, and sums for each key.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 64xbf16 128xbf16 256xbf16
// RUN: %fits %s sm_89 64xbf16
// RUN: %fits %s sm_100a 128xbf16

!t = tensor<?x?x?x128xbf16>
func.func @backward_gumbel(%q: !t, %k: !t, %v: !t, %dout: !t, %scale: f32,
    %index: tensor<?x?x?xi32>, %slopes: tensor<?xf32>, %seed: i64, %tau: f32)
    -> (!t, !t, !t, tensor<?xf32>) {
  %d:4 = attn.gumbel_backward ins(%q, %k, %v : !t, !t, !t)
      saved(%index : tensor<?x?x?xi32>) grads(%dout : !t) scale(%scale) causal
      slopes(%slopes : tensor<?xf32>) seed(%seed : i64) tau(%tau) slopes_grad
      outs(%q, %k, %v, %slopes : !t, !t, !t, tensor<?xf32>) -> !t, !t, !t, tensor<?xf32>
  return %d#0, %d#1, %d#2, %d#3 : !t, !t, !t, tensor<?xf32>
}
