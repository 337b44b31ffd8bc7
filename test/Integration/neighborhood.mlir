// Windows on grids that are no multiple of a box, and their gradients. Backward is given an lse
// that belongs to no forward pass, which changes only the size of its results.

// RUN: %check_sparingly

// CPU: small_window(
// CPU: small_window_backward(
// CPU: video(
// CPU: by_hand(
// GPU-DAG: small_window_online{{[^ ]* +sm_[^ ]+ +64x[0-9]+ .* mma.sync}}
// GPU-DAG: video_online{{[^ ]* +sm_[^ ]+ +[0-9]+x[0-9]+}}

!t = tensor<2x2x209x32xbf16>
!rows = tensor<2x2x209xf32>
!bias = tensor<2x9x5xf32>

func.func @small_window(%q: !t, %k: !t, %v: !t, %bias: !bias) -> (!t, !rows)
    attributes {attn.differentiable} {
  %c11 = arith.constant 11 : index
  %c19 = arith.constant 19 : index
  %o = tensor.empty() : !t
  %l = tensor.empty() : !rows
  %out, %lse = attn.neighborhood ins(%q, %k, %v : !t, !t, !t) grid(%c11, %c19) kernel [5, 3]
      dilation [2, 3] causal [false, true] position_bias(%bias : !bias)
      outs(%o, %l : !t, !rows) -> !t, !rows
  return %out, %lse : !t, !rows
}

!v = tensor<1x1x1710x128xf16>

// Large enough for each target's own tiles.
func.func @video(%q: !v, %k: !v, %v: !v) -> !v {
  %c5 = arith.constant 5 : index
  %c18 = arith.constant 18 : index
  %c19 = arith.constant 19 : index
  %o = tensor.empty() : !v
  %out = attn.neighborhood ins(%q, %k, %v : !v, !v, !v) grid(%c5, %c18, %c19) kernel [4, 16, 16]
      stride [1, 8, 2] causal [true, false, false] outs(%o : !v) -> !v
  return %out : !v
}

// No window, and a score that falls with the distance on each axis.
func.func @by_hand(%q: !t, %k: !t, %v: !t) -> !t {
  %c11 = arith.constant 11 : index
  %c19 = arith.constant 19 : index
  %o = tensor.empty() : !t
  %out = attn.online ins(%q, %k, %v : !t, !t, !t) grid(%c11, %c19) outs(%o : !t) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32, %y: i32, %x: i32, %keyY: i32, %keyX: i32):
    %dy = arith.subi %keyY, %y : i32
    %dx = arith.subi %keyX, %x : i32
    %down = math.absi %dy : i32
    %across = math.absi %dx : i32
    %steps = arith.addi %down, %across : i32
    %distance = arith.sitofp %steps : i32 to f32
    %score = arith.subf %s, %distance : f32
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
