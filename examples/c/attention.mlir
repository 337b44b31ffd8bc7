// Three entries for main.c. Each takes any number of keys.

!keys = tensor<1x2x?x64xbf16>
!rows = tensor<1x2x128x64xbf16>
!lse = tensor<1x2x128xf32>

func.func @causal(%q: !rows, %k: !keys, %v: !keys) -> !rows {
  %o = tensor.empty() : !rows
  %out = attn.dense ins(%q, %k, %v : !rows, !keys, !keys) causal align(bottom_right)
      outs(%o : !rows) -> !rows
  return %out : !rows
}

// Attention over some of the keys, with what @merge needs to join it to the rest.
func.func @part(%q: !rows, %k: !keys, %v: !keys, %scale: f32) -> (!rows, !lse) {
  %o = tensor.empty() : !rows
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%q, %k, %v : !rows, !keys, !keys) scale(%scale)
      outs(%o, %l : !rows, !lse) -> !rows, !lse
  return %out, %lse : !rows, !lse
}

func.func @merge(%a: !rows, %aLse: !lse, %b: !rows, %bLse: !lse) -> (!rows, !lse) {
  %o = tensor.empty() : !rows
  %l = tensor.empty() : !lse
  %out, %lse = attn.merge parts(%a, %b : !rows, !rows) lses(%aLse, %bLse : !lse, !lse)
      outs(%o, %l : !rows, !lse) -> !rows, !lse
  return %out, %lse : !rows, !lse
}
