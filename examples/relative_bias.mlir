// A variant with a learned tensor, and no backward code. Query i sees the keys
// up to i, and the score of key j gains table[h, i - j]. A read is clamped, so
// the table's last column serves every key that is further away.
//
// `attn.differentiable` adds a second entry:
//
//   relative_bias_backward(q, k, v, table, out, lse, dout, dlse)
//       -> dq, dk, dv, dtable

!heads = tensor<?x?x?x64xbf16>
!rows = tensor<?x?x?xf32>
!table = tensor<?x?xf32>

func.func @relative_bias(%q: !heads, %k: !heads, %v: !heads, %table: !table)
    -> (!heads, !rows) attributes {attn.differentiable} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %q, %c0 : !heads
  %heads = tensor.dim %q, %c1 : !heads
  %length = tensor.dim %q, %c2 : !heads
  %empty = tensor.empty(%batch, %heads, %length) : !heads
  %emptyLse = tensor.empty(%batch, %heads, %length) : !rows

  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %out, %lse = attn.online ins(%q, %k, %v : !heads, !heads, !heads)
      outs(%empty, %emptyLse : !heads, !rows)
    visit {
    ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
      %end = arith.addi %last, %one : i32
      %clearEnd = arith.addi %first, %one : i32
      attn.yield %zero, %end, %zero, %clearEnd : i32, i32, i32, i32
    }
    score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      %distance = arith.subi %i, %j : i32
      %row = arith.index_cast %h : i32 to index
      %column = arith.index_cast %distance : i32 to index
      %bias = tensor.extract %table[%row, %column] : !table
      %biased = arith.addf %s, %bias : f32
      attn.yield %biased : f32
    }
    mask {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      %visible = arith.cmpi sle, %j, %i : i32
      attn.yield %visible : i1
    } -> !heads, !rows
  return %out, %lse : !heads, !rows
}
