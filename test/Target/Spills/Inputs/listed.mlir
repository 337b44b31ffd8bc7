!t = tensor<?x?x?x128xbf16>
!rows = tensor<?x?x?xf32>
!members = tensor<?x?x?xi32>
!bias = tensor<?x?x?x?xf32>
!mask = tensor<?x?x?x?xi1>
!blank = tensor<?x128xbf16>
func.func @listed(%q: !t, %k: !t, %v: !t, %members: !members, %bias: !bias, %mask: !mask,
                  %bk: !blank, %bv: !blank) -> (!t, !rows)
    attributes {attn.differentiable} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %q, %c0 : !t
  %heads = tensor.dim %q, %c1 : !t
  %length = tensor.dim %q, %c2 : !t
  %o = tensor.empty(%batch, %heads, %length) : !t
  %l = tensor.empty(%batch, %heads, %length) : !rows
  %out, %lse = attn.indexed_neighborhood ins(%q, %k, %v : !t, !t, !t) members(%members : !members)
      bias(%bias : !bias) mask(%mask : !mask) blank_k(%bk : !blank) blank_v(%bv : !blank)
      outs(%o, %l : !t, !rows) -> !t, !rows
  return %out, %lse : !t, !rows
}
