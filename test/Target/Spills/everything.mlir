// Every option of attn.dense at once. On sm_100a, backward too.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 128xbf16 256xbf16
// RUN: %fits %s sm_89 128xbf16 256xbf16
// RUN: sed 's/-> (!t, !lse) {/-> (!t, !lse) attributes {attn.differentiable} {/' %s > %t.mlir
// RUN: %fits %t.mlir sm_100a 128xbf16

!t = tensor<?x?x?x128xbf16>
!lse = tensor<?x?x?xf32>
!bias = tensor<?x?x?x?xf32>
!mask = tensor<?x?x?x?xi1>
!perHead = tensor<?xf32>
func.func @everything(%q: !t, %k: !t, %v: !t, %scale: f32,
                      %left: index, %cap: f32, %bias: !bias, %mask: !mask,
                      %slopes: !perHead, %sink: !perHead)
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
      causal left(%left) softcap(%cap) bias(%bias : !bias) mask(%mask : !mask)
      slopes(%slopes : !perHead) sink(%sink : !perHead)
      outs(%o, %l : !t, !lse) -> !t, !lse
  return %out, %lse : !t, !lse
}
