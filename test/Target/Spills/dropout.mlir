// A weight that is drawn for each pair.

// REQUIRES: ptxas
// RUN: %fits %s sm_100a 64xbf16 128xbf16

!t = tensor<?x?x?x128xbf16>
func.func @dropout(%q: !t, %k: !t, %v: !t, %share: f32, %seed: i64) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %q, %c0 : !t
  %heads = tensor.dim %q, %c1 : !t
  %length = tensor.dim %q, %c2 : !t
  %o = tensor.empty(%batch, %heads, %length) : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t)
      causal dropout(%share) seed(%seed : i64)
      outs(%o : !t) -> !t
  return %out : !t
}
