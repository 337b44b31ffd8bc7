// One denoising step of skip-list attention. It attends to the key tiles that
// %read names, and returns a list without those that proved negligible, for the
// next step to read. Batch, heads and lengths are run-time values.

!heads = tensor<?x?x?x128xbf16>  // [batch, heads, tokens, 128]
!list = tensor<?x?x?x?xi16>      // [batch, heads, query tiles, key tiles + 2]

func.func @skip_list(%q: !heads, %k: !heads, %v: !heads, %read: !list,
                     %threshold: f32, %descending: i1) -> (!heads, !list) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %batch = tensor.dim %q, %c0 : !heads
  %heads = tensor.dim %q, %c1 : !heads
  %length = tensor.dim %q, %c2 : !heads
  %rows = tensor.dim %read, %c2 : !list
  %columns = tensor.dim %read, %c3 : !list
  %emptyOut = tensor.empty(%batch, %heads, %length) : !heads
  %emptyList = tensor.empty(%batch, %heads, %rows, %columns) : !list

  %out, %write = attn.skip_list ins(%q, %k, %v : !heads, !heads, !heads)
      tile([128, 128]) read(%read : !list)
      threshold(%threshold : f32) descending(%descending : i1)
      outs(%emptyOut, %emptyList : !heads, !list) -> !heads, !list
  return %out, %write : !heads, !list
}
