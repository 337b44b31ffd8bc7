// Upstream's pass takes each op, with no help from --attn-bufferize.

// RUN: attn-opt %s --one-shot-bufferize="bufferize-function-boundaries" \
// RUN:   | FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.copy

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
!index = tensor<1x2x8xi32>
!list = tensor<1x2x1x3xi16>
!table = tensor<1x2x1x2xi32>
!votes = tensor<1x2x1x1xi8>

// CHECK-LABEL: @dense(
// CHECK-NEXT: attn.dense ins(%arg0, %arg0, %arg0 : {{.*}}) causal sink(%arg1 : memref<{{.*}}) outs(%arg2, %arg3 : {{.*}}) {mine}
// CHECK-NEXT: return %arg2, %arg3
func.func @dense(%x: !t, %sink: tensor<2xf32>, %o: !t, %l: !lse) -> (!t, !lse) {
  %out, %lse = attn.dense ins(%x, %x, %x : !t, !t, !t) causal sink(%sink : tensor<2xf32>)
      outs(%o, %l : !t, !lse) {mine} -> !t, !lse
  return %out, %lse : !t, !lse
}

// The list is read while it is written, so the written one needs its own buffer.
// CHECK-LABEL: @skip_list(
// CHECK-NEXT: %[[NEXT:.*]] = memref.alloc
// CHECK-NEXT: attn.skip_list {{.*}} read(%arg1 : {{.*}}) threshold(%arg2 : memref<f32{{.*}}) outs(%arg3, %[[NEXT]] :
func.func @skip_list(%x: !t, %list: !list, %threshold: tensor<f32>, %o: !t) -> (!t, !list) {
  %out, %next = attn.skip_list ins(%x, %x, %x : !t, !t, !t) read(%list : !list)
      threshold(%threshold : tensor<f32>) outs(%o, %list : !t, !list) -> !t, !list
  return %out, %next : !t, !list
}

// CHECK-LABEL: @merge(
// CHECK-NEXT: attn.merge parts(%arg0, %arg0 : {{.*}}) lses(%arg1, %arg1 : {{.*}}) outs(%arg2 : memref
func.func @merge(%x: !t, %l: !lse, %o: !t) -> !t {
  %out = attn.merge parts(%x, %x : !t, !t) lses(%l, %l : !lse, !lse) outs(%o : !t) -> !t
  return %out : !t
}

// A region reads the destination, which therefore is not overwritten.
// CHECK-LABEL: @read_in_a_region(
// CHECK: %[[OUT:.*]] = memref.alloc
// CHECK: attn.online {{.*}} outs(%[[OUT]] :
// CHECK:   memref.load %arg1
func.func @read_in_a_region(%x: !t, %o: !t, %n: index) -> !t {
  %out = attn.online ins(%x, %x, %x : !t, !t, !t) outs(%o : !t) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %old = tensor.extract %o[%n, %n, %n, %n] : !t
    attn.yield %old : f32
  } -> !t
  return %out : !t
}

// Both destinations are still needed. Only the votes' old values matter to the op.
// CHECK-LABEL: @votes(
// CHECK:      %[[OUT:.*]] = memref.alloc() {{.*}} : memref<1x2x8x8xf32>
// CHECK-NEXT: %[[VOTES:.*]] = memref.alloc() {{.*}} : memref<1x2x1x1xi8>
// CHECK-NEXT: memref.copy %arg2, %[[VOTES]]
// CHECK-NEXT: attn.online {{.*}} outs(%[[OUT]], %[[VOTES]] :
func.func @votes(%x: !t, %table: !table, %old: !votes, %yes: i1) -> (!t, !votes, !votes) {
  %out, %new = attn.online ins(%x, %x, %x : !t, !t, !t) table(%table : !table)
      outs(%x, %old : !t, !votes) vote {
  ^bb0(%tileMax: f32, %before: f32):
    attn.yield %yes : i1
  } -> !t, !votes
  return %out, %new, %old : !t, !votes, !votes
}

// CHECK-LABEL: @gumbel(
// CHECK-NEXT: attn.gumbel {{.*}} seed(%arg1 : memref<i64{{.*}}) outs(%arg2, %arg3 : memref
// CHECK-NEXT: attn.gumbel_backward {{.*}} saved(%arg3 : {{.*}}) outs(%arg4, %arg5, %arg6 : memref
// CHECK-NEXT: attn.gumbel_noise seed(%arg1 : memref<i64{{.*}}) outs(%arg7 : memref
func.func @gumbel(%x: !t, %seed: tensor<i64>, %o: !t, %a: !index, %dq: !t, %dk: !t, %dv: !t,
                  %g: !t) -> (!t, !t) {
  %out, %index = attn.gumbel ins(%x, %x, %x : !t, !t, !t) seed(%seed : tensor<i64>)
      outs(%o, %a : !t, !index) -> !t, !index
  %d:3 = attn.gumbel_backward ins(%x, %x, %x : !t, !t, !t) saved(%index : !index) grads(%out : !t)
      outs(%dq, %dk, %dv : !t, !t, !t) -> !t, !t, !t
  %noise = attn.gumbel_noise seed(%seed : tensor<i64>) outs(%g : !t) -> !t
  return %d#0, %noise : !t, !t
}

// CHECK-LABEL: @backward(
// CHECK-NEXT: attn.dense_backward {{.*}} deterministic outs(%arg2, %arg3, %arg4 : memref
// CHECK-NEXT: attn.skip_list_backward {{.*}} outs(%arg2, %arg3, %arg4 : memref
// CHECK-NEXT: attn.merge_backward {{.*}} outs(%arg2, %arg5 : memref
func.func @backward(%x: !t, %l: !lse, %dq: !t, %dk: !t, %dv: !t, %dl: !lse) -> !t {
  %a:3 = attn.dense_backward ins(%x, %x, %x : !t, !t, !t) saved(%x, %l : !t, !lse) grads(%x : !t)
      deterministic outs(%dq, %dk, %dv : !t, !t, !t) -> !t, !t, !t
  %b:3 = attn.skip_list_backward ins(%x, %x, %x : !t, !t, !t) saved(%x, %l : !t, !lse)
      grads(%x : !t) outs(%a#0, %a#1, %a#2 : !t, !t, !t) -> !t, !t, !t
  %c:2 = attn.merge_backward parts(%x : !t) lses(%l : !lse) grads(%x : !t)
      outs(%b#0, %dl : !t, !lse) -> !t, !lse
  return %c#0 : !t
}

// Three gradients that name one destination get a buffer each, and so does one
// whose destination is read. `wrt` stays the buffer that the region reads.
// CHECK-LABEL: @shared_destinations(
// CHECK-COUNT-2: memref.alloc() {{.*}} : memref<1x2x8x8xf32>
// CHECK-NEXT:    %[[GAIN:.*]] = memref.alloc() {{.*}} : memref<f32>
// CHECK-NEXT:    attn.online_backward {{.*}} wrt(%arg3 : {{.*}}) outs({{.*}}, %[[GAIN]] :
// CHECK:           memref.load %arg3[]
func.func @shared_destinations(%x: !t, %l: !lse, %d: !t, %gain: tensor<f32>)
    -> (!t, !t, !t, tensor<f32>) {
  %all:4 = attn.online_backward ins(%x, %x, %x : !t, !t, !t)
      saved(%x, %l : !t, !lse) grads(%x : !t) wrt(%gain : tensor<f32>)
      outs(%d, %d, %d, %gain : !t, !t, !t, tensor<f32>) weight {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %factor = tensor.extract %gain[] : tensor<f32>
    attn.yield %factor : f32
  } -> !t, !t, !t, tensor<f32>
  return %all#0, %all#1, %all#2, %all#3 : !t, !t, !t, tensor<f32>
}
