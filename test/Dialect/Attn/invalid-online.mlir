// The rules on attn.online's table, origin and regions.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!x = tensor<2x4x300x64xf16>
func.func @tile_without_table(%x: !x) {
  // expected-error @below {{tile needs a table}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) tile([128, 128]) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!table = tensor<2x4x3x4xi32>
func.func @odd_tile(%x: !x, %table: !table) {
  // expected-error @below {{tile must be two multiples of 128, up to 4096, but is [128, 100]}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table) tile([128, 100]) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!table = tensor<2x4x3x0xi32>
func.func @table_without_count(%x: !x, %table: !table) {
  // expected-error @below {{the width of table must be from 1 to 4194304, but axis 3 of table is 0}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!table = tensor<2x4x1x4xi32>
func.func @table_rows(%x: !x, %table: !table) {
  // expected-error @below {{table must have a row for every 128 queries, but axis 2 of table is 1 and axis 2 of q is 300}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!votes = tensor<2x4x3x3xi8>
func.func @vote_without_table(%x: !x, %votes: !votes) {
  // expected-error @below {{vote needs a table}}
  %0:2 = attn.online ins(%x, %x, %x : !x, !x, !x)
      outs(%x, %votes : !x, !votes) vote {
  ^bb0(%tileMax: f32, %before: f32):
    %grew = arith.cmpf ogt, %tileMax, %before : f32
    attn.yield %grew : i1
  } -> !x, !votes
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!table = tensor<2x4x3x4xi32>
func.func @vote_without_votes(%x: !x, %table: !table) {
  // expected-error @below {{outs must be out, votes and, optionally, lse, but there are 1}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table) outs(%x : !x) vote {
  ^bb0(%tileMax: f32, %before: f32):
    %grew = arith.cmpf ogt, %tileMax, %before : f32
    attn.yield %grew : i1
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!table = tensor<2x4x3x4xi32>
!votes = tensor<2x4x3x3xi1>
func.func @votes_type(%x: !x, %table: !table, %votes: !votes) {
  // expected-error @below {{votes must have rank 4 and element type 'i8', but is 'tensor<2x4x3x3xi1>'}}
  %0:2 = attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table)
      outs(%x, %votes : !x, !votes) vote {
  ^bb0(%tileMax: f32, %before: f32):
    %grew = arith.cmpf ogt, %tileMax, %before : f32
    attn.yield %grew : i1
  } -> !x, !votes
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!table = tensor<2x4x3x4xi32>
!votes = tensor<2x4x3x2xi8>
func.func @votes_width(%x: !x, %table: !table, %votes: !votes) {
  // expected-error @below {{a row of votes must hold 1 value for every 128 keys, but axis 3 of votes is 2 and axis 2 of k is 300}}
  %0:2 = attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table)
      outs(%x, %votes : !x, !votes) vote {
  ^bb0(%tileMax: f32, %before: f32):
    %grew = arith.cmpf ogt, %tileMax, %before : f32
    attn.yield %grew : i1
  } -> !x, !votes
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @short_origin(%x: !x, %n: index) {
  // expected-error @below {{origin must be a batch, a head, a query and a group size, but has 3 values}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) origin(%n, %n, %n) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @visit_results(%x: !x) {
  // expected-error @below {{visit must yield ('i32', 'i32', 'i32', 'i32'), but yields ('i32', 'i32')}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) visit {
  ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
    attn.yield %first, %last : i32, i32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @score_arguments(%x: !x) {
  // expected-error @below {{score must take ('f32', 'i32', 'i32', 'i32', 'i32'), but takes ('f32')}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) score {
  ^bb0(%s: f32):
    attn.yield %s : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @mask_result(%x: !x) {
  // expected-error @below {{mask must yield ('i1'), but yields ('i32')}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) mask {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    attn.yield %j : i32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @initial_arguments(%x: !x, %f: f32) {
  // expected-error @below {{initial must take ('i32', 'i32', 'i32'), but takes ()}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) initial {
    attn.yield %f, %f : f32, f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!table = tensor<2x4x3x4xi32>
!votes = tensor<2x4x3x3xi8>
func.func @vote_result(%x: !x, %table: !table, %votes: !votes) {
  // expected-error @below {{vote must yield ('i1'), but yields ('f32')}}
  %0:2 = attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table)
      outs(%x, %votes : !x, !votes) vote {
  ^bb0(%tileMax: f32, %before: f32):
    attn.yield %tileMax : f32
  } -> !x, !votes
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @another_terminator(%x: !x) {
  // expected-error @below {{mask must end in attn.yield}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) mask {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    llvm.unreachable
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @two_blocks(%x: !x) {
  // expected-error @below {{failed to verify constraint: region with at most 1 blocks}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    cf.br ^next
  ^next:
    attn.yield %s : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!log = memref<f32>
func.func @write(%x: !x, %log: !log) {
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    // expected-error @below {{writes memory, but score may only read}}
    memref.store %s, %log[] : !log
    attn.yield %s : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @tensor_in_a_region(%x: !x) {
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    // expected-error @below {{makes a value that is not a scalar, inside score}}
    %all = tensor.splat %s : tensor<4xf32>
    attn.yield %s : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @bound_without_argmax(%x: !x) {
  // expected-error @below {{bound needs argmax}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) bound {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    attn.yield %s : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @ceiling_without_argmax(%x: !x) {
  // expected-error @below {{ceiling needs argmax}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) ceiling {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %first: i32, %last: i32):
    attn.yield %s : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @ceiling_arguments(%x: !x) {
  // expected-error @below {{ceiling must take ('f32', 'i32', 'i32', 'i32', 'i32', 'i32'), but takes ('f32')}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) argmax outs(%x : !x) ceiling {
  ^bb0(%s: f32):
    attn.yield %s : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @argmax_with_weight(%x: !x, %f: f32) {
  // expected-error @below {{argmax takes no weight}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) argmax outs(%x : !x) weight {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    attn.yield %f : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @argmax_with_initial(%x: !x, %f: f32) {
  // expected-error @below {{argmax takes no initial}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) argmax outs(%x : !x) initial {
  ^bb0(%b: i32, %h: i32, %i: i32):
    attn.yield %f, %f : f32, f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!table = tensor<2x4x3x4xi32>
!votes = tensor<2x4x3x3xi8>
func.func @argmax_with_vote(%x: !x, %table: !table, %votes: !votes, %yes: i1) {
  // expected-error @below {{argmax takes no vote}}
  %0:2 = attn.online ins(%x, %x, %x : !x, !x, !x) argmax table(%table : !table)
      outs(%x, %votes : !x, !votes) vote {
  ^bb0(%tileMax: f32, %before: f32):
    attn.yield %yes : i1
  } -> !x, !votes
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @argmax_with_lse(%x: !x, %lse: !lse) {
  // expected-error @below {{the index must have rank 3 and element type 'i32', but is 'tensor<2x4x300xf32>'}}
  %0:2 = attn.online ins(%x, %x, %x : !x, !x, !x) argmax outs(%x, %lse : !x, !lse) -> !x, !lse
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @bound_arguments(%x: !x) {
  // expected-error @below {{bound must take ('f32', 'i32', 'i32', 'i32', 'i32'), but takes ('f32')}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) argmax outs(%x : !x) bound {
  ^bb0(%s: f32):
    attn.yield %s : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @weight_result(%x: !x) {
  // expected-error @below {{weight must yield ('f32'), but yields ('i32')}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) weight {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    attn.yield %j : i32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @tau_without_argmax(%x: !x, %lse: !lse, %f: f32) {
  // expected-error @below {{tau needs argmax}}
  %0:3 = attn.online_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) tau(%f)
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!index = tensor<2x4x300xi32>
!lse = tensor<2x4x300xf32>
func.func @argmax_with_lse_gradient(%x: !x, %index: !index, %lse: !lse) {
  // expected-error @below {{grads must be the gradient of out, but there are 2}}
  %0:3 = attn.online_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%index : !index) grads(%x, %lse : !x, !lse) argmax
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!index = tensor<2x4x300xi32>
func.func @backward_argmax_with_weight(%x: !x, %index: !index, %f: f32) {
  // expected-error @below {{argmax takes no weight}}
  %0:3 = attn.online_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%index : !index) grads(%x : !x) argmax
      outs(%x, %x, %x : !x, !x, !x) weight {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    attn.yield %f : f32
  } -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!table = tensor<2x4x1x4xi32>
func.func @backward_table_rows(%x: !x, %lse: !lse, %table: !table) {
  // expected-error @below {{table must have a row for every 128 queries, but axis 2 of table is 1}}
  %0:3 = attn.online_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) table(%table : !table)
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @backward_region(%x: !x, %lse: !lse) {
  // expected-error @below {{mask must yield ('i1'), but yields ('i32')}}
  %0:3 = attn.online_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) outs(%x, %x, %x : !x, !x, !x) mask {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    attn.yield %j : i32
  } -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!index = tensor<2x4x300xi32>
func.func @wrt_integers(%x: !x, %lse: !lse, %index: !index) {
  // expected-error @below {{wrt 0 must hold floats, but is 'tensor<2x4x300xi32>'}}
  %0:4 = attn.online_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) wrt(%index : !index)
      outs(%x, %x, %x, %index : !x, !x, !x, !index) -> !x, !x, !x, !index
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!heads = tensor<4xf32>
func.func @wrt_twice(%x: !x, %lse: !lse, %heads: !heads) {
  // expected-error @below {{wrt 1 repeats an earlier one}}
  %0:5 = attn.online_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) wrt(%heads, %heads : !heads, !heads)
      outs(%x, %x, %x, %heads, %heads : !x, !x, !x, !heads, !heads) -> !x, !x, !x, !heads, !heads
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!heads = tensor<4xf32>
func.func @no_output_for_wrt(%x: !x, %lse: !lse, %heads: !heads) {
  // expected-error @below {{outs must be the gradients of q, k, v, wrt 0, but there are 3}}
  %0:3 = attn.online_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) wrt(%heads : !heads)
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!heads = tensor<4xf32>
!half = tensor<4xf16>
func.func @wrt_gradient_type(%x: !x, %lse: !lse, %heads: !heads, %half: !half) {
  // expected-error @below {{the gradient of wrt 0 must have rank 1 and element type 'f32', but is 'tensor<4xf16>'}}
  %0:4 = attn.online_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) wrt(%heads : !heads)
      outs(%x, %x, %x, %half : !x, !x, !x, !half) -> !x, !x, !x, !half
  return
}
