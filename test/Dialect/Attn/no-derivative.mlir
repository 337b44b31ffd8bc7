// What a gradient cannot pass through is an error at that op, on every target.

// RUN: attn-opt %s --attn-lower=target=cpu --split-input-file --verify-diagnostics
// RUN: attn-opt %s --attn-lower=target=sm_90a --split-input-file --verify-diagnostics

!t = tensor<1x1x8x16xf16>
!rows = tensor<1x1x8xf32>
func.func @loop(%t: !t, %lse: !rows) -> !t {
  %empty = tensor.empty() : !t
  %dq, %dk, %dv = attn.online_backward ins(%t, %t, %t : !t, !t, !t)
      saved(%t, %lse : !t, !rows) grads(%t : !t) outs(%empty, %empty, %empty : !t, !t, !t)
    score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      %one = arith.constant 1 : i32
      // expected-error @below {{'scf.for' op has no derivative, and a gradient must pass through it}}
      %power = scf.for %n = %i to %j step %one iter_args(%x = %s) -> f32 : i32 {
        %next = arith.mulf %x, %s : f32
        scf.yield %next : f32
      }
      attn.yield %power : f32
    } -> !t, !t, !t
  return %dq : !t
}

// -----

!t = tensor<1x1x8x16xf16>
!rows = tensor<1x1x8xf32>
func.func @bits(%t: !t, %lse: !rows) -> !t {
  %empty = tensor.empty() : !t
  %dq, %dk, %dv = attn.online_backward ins(%t, %t, %t : !t, !t, !t)
      saved(%t, %lse : !t, !rows) grads(%t : !t) outs(%empty, %empty, %empty : !t, !t, !t)
    score {
    ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
      // expected-error @below {{'arith.bitcast' op has no derivative, and its operand needs one}}
      %bits = arith.bitcast %s : f32 to i32
      %changed = arith.xori %bits, %j : i32
      %score = arith.bitcast %changed : i32 to f32
      attn.yield %score : f32
    } -> !t, !t, !t
  return %dq : !t
}
