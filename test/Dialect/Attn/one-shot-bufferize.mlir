// Upstream's pass takes each op, with no help from --attn-bufferize.

// RUN: attn-opt %s --one-shot-bufferize="bufferize-function-boundaries" \
// RUN:   | FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.copy

!t = tensor<1x2x8x8xf32>
!lse = tensor<1x2x8xf32>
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
