// An argmax with a bound, and a window for each head.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 64xbf16 128xbf16 256xbf16
// RUN: %fits %s sm_89 64xbf16 128xbf16
// RUN: %fits %s sm_100a 64xbf16 128xbf16 192xbf16 256xbf16

!t = tensor<?x?x?x128xbf16>
func.func @gumbel(%q: !t, %k: !t, %v: !t, %scale: f32, %slopes: tensor<?xf32>,
    %noise: f32, %seed: i64) -> !t {
  %out = attn.gumbel ins(%q, %k, %v : !t, !t, !t) scale(%scale) causal
      slopes(%slopes : tensor<?xf32>) noise(%noise) seed(%seed : i64)
      outs(%q : !t) -> !t
  return %out : !t
}
