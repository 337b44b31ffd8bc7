// A variant that the compiler does not know: each query sees itself and the 300
// keys before it, with a penalty on the square of the distance.

// RUN: %check_everywhere

// CPU: penalized_band(
// GPU-DAG: penalized_band{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}

!qkv = tensor<1x4x1024x128xbf16>
func.func @penalized_band(%q: !qkv, %k: !qkv, %v: !qkv) -> !qkv {
  %scale = arith.constant 0.088388 : f32
  %penalty = arith.constant 2.0e-5 : f32
  %reach = arith.constant 300 : i32
  %one = arith.constant 1 : i32
  %o = tensor.empty() : !qkv
  %out = attn.online ins(%q, %k, %v : !qkv, !qkv, !qkv) scale(%scale) outs(%o : !qkv)
    visit {
    ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
      %begin = arith.subi %first, %reach : i32
      %end = arith.addi %last, %one : i32
      %clearBegin = arith.subi %last, %reach : i32
      %clearEnd = arith.addi %first, %one : i32
      attn.yield %begin, %end, %clearBegin, %clearEnd : i32, i32, i32, i32
    }
    score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      %steps = arith.subi %i, %j : i32
      %distance = arith.sitofp %steps : i32 to f32
      %squared = arith.mulf %distance, %distance : f32
      %cost = arith.mulf %squared, %penalty : f32
      %score = arith.subf %s, %cost : f32
      attn.yield %score : f32
    }
    mask {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      // Unsigned, so that a key after the query is far away.
      %steps = arith.subi %i, %j : i32
      %visible = arith.cmpi ule, %steps, %reach : i32
      attn.yield %visible : i1
    }
    -> !qkv
  return %out : !qkv
}
