!qkv = tensor<1x2x200x64xbf16>
func.func @attend(%q: !qkv, %k: !qkv, %v: !qkv) -> !qkv {
  %o = tensor.empty() : !qkv
  %out = attn.dense ins(%q, %k, %v : !qkv, !qkv, !qkv) outs(%o : !qkv) -> !qkv
  return %out : !qkv
}
