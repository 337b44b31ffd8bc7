// A window, a sink and the lse.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 64xbf16 128xbf16 192xf16 256xbf16
// RUN: %fits %s sm_89 64xbf16 128xbf16 256xf16
// RUN: %fits %s sm_100a 128xbf16 192xf16

!t = tensor<?x?x?x128xbf16>
!lse = tensor<?x?x?xf32>
!perHead = tensor<?xf32>
func.func @window(%q: !t, %k: !t, %v: !t, %scale: f32,
                  %left: index, %right: index, %sink: !perHead)
    -> (!t, !lse) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %q, %c0 : !t
  %heads = tensor.dim %q, %c1 : !t
  %length = tensor.dim %q, %c2 : !t
  %o = tensor.empty(%batch, %heads, %length) : !t
  %l = tensor.empty(%batch, %heads, %length) : !lse
  %out, %lse = attn.dense ins(%q, %k, %v : !t, !t, !t) scale(%scale)
      align(bottom_right) left(%left) right(%right) sink(%sink : !perHead)
      outs(%o, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}
