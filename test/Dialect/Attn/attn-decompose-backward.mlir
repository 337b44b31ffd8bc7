// Upstream's mlir-opt knows none of our dialects, and so refuses any op of theirs.

// RUN: attn-opt %s --attn-decompose="queries=32 keys=16" | mlir-opt --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=memref.atomic_rmw --implicit-check-not=scf.forall
// RUN: attn-opt %examples/relative_bias.mlir --attn-differentiate --attn-decompose \
// RUN:   | mlir-opt -o /dev/null

!x = memref<2x3x300x8xf32>
!lse = memref<2x3x300xf32>
!index = memref<2x3x300xi32>

// Each query has a shift and a delta. Blocks of keys give dk and dv, and then blocks
// of queries dq, so nothing is added atomically.
// CHECK-LABEL: @plain(
// CHECK: memref.alloc() : memref<2x3x300x2x1xf32>
// CHECK: scf.forall ({{.*}}) in (2, 3, 10)
// CHECK:   memref.store %{{.*}}, %arg3[
// CHECK:   memref.store %{{.*}}, %arg4[
// CHECK: scf.forall ({{.*}}) in (2, 3, 10)
// CHECK:   memref.store %{{.*}}, %arg2[
func.func @plain(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      outs(%dq, %dk, %dv : !x, !x, !x)
  return
}

// The shift and the delta of argmax take a sweep of their own, and the winner joins them.
// CHECK-LABEL: @argmax(
// CHECK:         %[[STATISTICS:.*]] = memref.alloc() : memref<2x3x300x3x1xf32>
// CHECK:         scf.forall
// CHECK-COUNT-2:   memref.store %{{.*}}, %[[STATISTICS]][
// CHECK-COUNT-2: scf.forall
func.func @argmax(%x: !x, %index: !index, %dq: !x, %dk: !x, %dv: !x) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%index : !index) grads(%x : !x)
      argmax outs(%dq, %dk, %dv : !x, !x, !x)
  return
}

// Every 64 keys get the range of the blocks of queries that visit them.
// CHECK-LABEL: @visit(
// CHECK:         %[[RANGES:.*]] = memref.alloc() : memref<2x3x5x2xi32>
// CHECK:         scf.forall ({{.*}}) in (2, 3, 5)
// CHECK:         scf.forall ({{.*}}) in (2, 3, 10)
// CHECK-COUNT-2:   memref.load %[[RANGES]]
// CHECK:         scf.forall
func.func @visit(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      outs(%dq, %dk, %dv : !x, !x, !x) visit {
  ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
    attn.yield %first, %last, %first, %first : i32, i32, i32, i32
  }
  return
}

!table = memref<2x3x2x4xi32>

// A table is transposed: for each of 3 key tiles, a count and up to 2 query tiles.
// CHECK-LABEL: @table(
// CHECK: scf.forall ({{.*}}) in (2, 3, 2)
// CHECK:   memref.load %arg5
// CHECK: %[[LISTS:.*]] = memref.alloc() : memref<2x3x3x3xi32>
// CHECK: scf.forall ({{.*}}) in (2, 3, 3)
// CHECK: scf.forall ({{.*}}) in (2, 3, 10)
// CHECK:   memref.load %[[LISTS]]
// CHECK: scf.forall ({{.*}}) in (2, 3, 10)
// CHECK:   memref.load %arg5
func.func @table(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x, %table: !table) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      table(%table : !table) tile([256, 128]) outs(%dq, %dk, %dv : !x, !x, !x)
  return
}

!bias = memref<300xf32>

// A read that follows the query is added for each pair, in the first sweep alone.
// CHECK-LABEL: @read_by_query(
// CHECK: %[[SUMS:.*]] = memref.alloc() : memref<1x300xf32>
// CHECK: scf.forall
// CHECK:   memref.atomic_rmw addf %{{.*}}, %[[SUMS]]
// CHECK: scf.forall
// CHECK: linalg.generic {{.*}} outs(%arg6 :
func.func @read_by_query(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x, %bias: !bias, %d: !bias) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      wrt(%bias : !bias) outs(%dq, %dk, %dv, %d : !x, !x, !x, !bias) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %atI = arith.index_cast %i : i32 to index
    %offset = memref.load %bias[%atI] : !bias
    %score = arith.addf %s, %offset : f32
    attn.yield %score : f32
  }
  return
}

// Any other is summed for each key first.
// CHECK-LABEL: @read_by_key(
// CHECK: %[[SUMS:.*]] = memref.alloc() : memref<1x300xf32>
// CHECK: %[[BY_KEY:.*]] = memref.alloc() : memref<2x3x300x1xf32>
// CHECK: scf.forall
// CHECK:   memref.atomic_rmw addf %{{.*}}, %[[BY_KEY]]
// CHECK: scf.forall ({{.*}}) in (2, 3, 300)
// CHECK:   memref.atomic_rmw addf %{{.*}}, %[[SUMS]]
// CHECK: scf.forall
func.func @read_by_key(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x, %bias: !bias, %d: !bias) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      wrt(%bias : !bias) outs(%dq, %dk, %dv, %d : !x, !x, !x, !bias) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %atJ = arith.index_cast %j : i32 to index
    %offset = memref.load %bias[%atJ] : !bias
    %score = arith.addf %s, %offset : f32
    attn.yield %score : f32
  }
  return
}

// The first sweep finds each element's largest term, and the second adds in fixed point.
// CHECK-LABEL: @deterministic(
// CHECK: scf.forall
// CHECK:   memref.atomic_rmw maxs {{.*}} memref<1x300xi32>
// CHECK: scf.forall
// CHECK:   memref.atomic_rmw addi {{.*}} memref<1x300xi64>
func.func @deterministic(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x, %bias: !bias, %d: !bias) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      wrt(%bias : !bias) deterministic outs(%dq, %dk, %dv, %d : !x, !x, !x, !bias) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %atI = arith.index_cast %i : i32 to index
    %offset = memref.load %bias[%atI] : !bias
    %score = arith.addf %s, %offset : f32
    attn.yield %score : f32
  }
  return
}
