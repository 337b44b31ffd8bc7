!qkv = tensor<?x?x?x64xf32>
func.func @attend(%q: !qkv, %k: !qkv, %v: !qkv) -> !qkv {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %q, %c0 : !qkv
  %heads = tensor.dim %q, %c1 : !qkv
  %length = tensor.dim %q, %c2 : !qkv
  %o = tensor.empty(%batch, %heads, %length) : !qkv
  %out = attn.dense ins(%q, %k, %v : !qkv, !qkv, !qkv) causal align(top_left)
      outs(%o : !qkv) -> !qkv
  return %out : !qkv
}
