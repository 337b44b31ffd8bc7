// Plain attention.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 64xbf16 128xbf16 192xbf16 256xbf16 128xf16
// RUN: %fits %s sm_89 64xbf16 72xf16 128xbf16 192xbf16 256xbf16
// RUN: %fits %s sm_100a 64xbf16 72xf16 128xbf16 192xbf16 256xbf16

!t = tensor<?x?x?x128xbf16>
func.func @plain(%q: !t, %k: !t, %v: !t, %scale: f32) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %q, %c0 : !t
  %heads = tensor.dim %q, %c1 : !t
  %length = tensor.dim %q, %c2 : !t
  %o = tensor.empty(%batch, %heads, %length) : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t) scale(%scale)
      outs(%o : !t) -> !t
  return %out : !t
}
