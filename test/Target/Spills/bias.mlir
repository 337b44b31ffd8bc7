// A read for each score.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 64xbf16 128xbf16 256xbf16
// RUN: %fits %s sm_89 64xbf16 128xbf16 256xbf16
// RUN: %fits %s sm_100a 128xbf16 256xbf16

!t = tensor<?x?x?x128xbf16>
!bias = tensor<?x?x?x?xbf16>
func.func @bias(%q: !t, %k: !t, %v: !t, %scale: f32,
                %bias: !bias)
    -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %q, %c0 : !t
  %heads = tensor.dim %q, %c1 : !t
  %length = tensor.dim %q, %c2 : !t
  %o = tensor.empty(%batch, %heads, %length) : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t) scale(%scale)
      bias(%bias : !bias)
      outs(%o : !t) -> !t
  return %out : !t
}
