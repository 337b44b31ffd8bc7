// A variant that the compiler does not know by name, written as attn.online.
// Query i sees the keys i - width ... i, and the score of key j is lowered by
// penalty * (i - j)^2.

!heads = tensor<?x?x?x128xbf16>

func.func @band(%q: !heads, %k: !heads, %v: !heads, %width: i32, %penalty: f32)
    -> !heads {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %q, %c0 : !heads
  %heads = tensor.dim %q, %c1 : !heads
  %length = tensor.dim %q, %c2 : !heads
  %empty = tensor.empty(%batch, %heads, %length) : !heads

  %one = arith.constant 1 : i32
  %scale = arith.constant 0.0883883476 : f32  // 128^-0.5
  %out = attn.online ins(%q, %k, %v : !heads, !heads, !heads) scale(%scale)
      outs(%empty : !heads)
    // Some query of the tile sees the keys in [begin, end). All of them see
    // those in [clearBegin, clearEnd), where the mask therefore does not run.
    visit {
    ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
      %begin = arith.subi %first, %width : i32
      %end = arith.addi %last, %one : i32
      %clearBegin = arith.subi %last, %width : i32
      %clearEnd = arith.addi %first, %one : i32
      attn.yield %begin, %end, %clearBegin, %clearEnd : i32, i32, i32, i32
    }
    score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      %steps = arith.subi %i, %j : i32
      %distance = arith.sitofp %steps : i32 to f32
      %squared = arith.mulf %distance, %distance : f32
      %cost = arith.mulf %penalty, %squared : f32
      %lowered = arith.subf %s, %cost : f32
      attn.yield %lowered : f32
    }
    mask {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      %oldest = arith.subi %i, %width : i32
      %recent = arith.cmpi sge, %j, %oldest : i32
      %past = arith.cmpi sle, %j, %i : i32
      %visible = arith.andi %recent, %past : i1
      attn.yield %visible : i1
    } -> !heads
  return %out : !heads
}
