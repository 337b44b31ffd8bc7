// Eight tiles of queries, so that each block of a persistent kernel takes
// several, and enough keys for each ring to come round. The last tile of each
// axis is cut short.

!q = tensor<1x2x500x128xf16>
!k = tensor<1x1x600x128xf16>
!lse = tensor<1x2x500xf32>

func.func @attend(%q: !q, %k: !k, %v: !k) -> (!q, !lse) {
  %o = tensor.empty() : !q
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%q, %k, %v : !q, !k, !k) outs(%o, %l : !q, !lse) -> !q, !lse
  return %out, %lse : !q, !lse
}
