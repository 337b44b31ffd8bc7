// Four tiles of keys, so that a block of a persistent kernel takes several, and
// enough queries for each ring to come round. The last tile of each axis is cut
// short.

!q = tensor<1x2x200x128xf16>
!k = tensor<1x1x500x128xf16>
!lse = tensor<1x2x200xf32>

func.func @gradients(%q: !q, %k: !k, %v: !k, %dout: !q) -> (!q, !k, !k) {
  %for_q = tensor.empty() : !q
  %for_k = tensor.empty() : !k
  %for_lse = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%q, %k, %v : !q, !k, !k) outs(%for_q, %for_lse : !q, !lse) -> !q, !lse
  %dq, %dk, %dv = attn.dense_backward ins(%q, %k, %v : !q, !k, !k)
      saved(%out, %lse : !q, !lse) grads(%dout : !q)
      outs(%for_q, %for_k, %for_k : !q, !k, !k) -> !q, !k, !k
  return %dq, %dk, %dv : !q, !k, !k
}
