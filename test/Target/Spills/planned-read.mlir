// A table of tiles with a read for each score, as `define` makes of a mask and
// a relative bias.

// REQUIRES: ptxas
// RUN: %fits %s sm_90a 64xbf16 128xbf16 128xf16

!t = tensor<?x?x?x128xbf16>
!table = tensor<?x?x?x?xi32>
func.func @planned(%q: !t, %k: !t, %v: !t, %table: !table, %bias: tensor<?x?xf32>) -> !t {
  %out = attn.online ins(%q, %k, %v : !t, !t, !t) table(%table : !table) outs(%q : !t)
    score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      %distance = arith.subi %i, %j : i32
      %row = arith.index_cast %h : i32 to index
      %column = arith.index_cast %distance : i32 to index
      %added = tensor.extract %bias[%row, %column] : tensor<?x?xf32>
      %capped = math.tanh %s : f32
      %score = arith.addf %capped, %added : f32
      attn.yield %score : f32
    }
    mask {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      %visible = arith.cmpi sle, %j, %i : i32
      attn.yield %visible : i1
    } -> !t
  return %out : !t
}
