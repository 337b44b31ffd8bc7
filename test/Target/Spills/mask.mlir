// A read for each pair that may be hidden.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 64xbf16 128xbf16 256xf16
// RUN: %fits %s sm_89 128xbf16 256xf16
// RUN: %fits %s sm_100a 128xbf16

!t = tensor<?x?x?x128xbf16>
!mask = tensor<?x?x?x?xi1>
func.func @mask(%q: !t, %k: !t, %v: !t, %scale: f32,
                %mask: !mask)
    -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %q, %c0 : !t
  %heads = tensor.dim %q, %c1 : !t
  %length = tensor.dim %q, %c2 : !t
  %o = tensor.empty(%batch, %heads, %length) : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t) scale(%scale)
      mask(%mask : !mask)
      outs(%o : !t) -> !t
  return %out : !t
}
