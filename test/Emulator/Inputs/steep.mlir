// As attend.mlir, with scores so steep that a row's maximum often grows by
// enough for the Blackwell kernel to rescale its sums in TMEM.

!q = tensor<1x2x500x128xf16>
!k = tensor<1x1x600x128xf16>
!lse = tensor<1x2x500xf32>

func.func @attend(%q: !q, %k: !k, %v: !k) -> (!q, !lse) {
  %scale = arith.constant 0.5 : f32
  %o = tensor.empty() : !q
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%q, %k, %v : !q, !k, !k) scale(%scale) outs(%o, %l : !q, !lse)
      -> !q, !lse
  return %out, %lse : !q, !lse
}
