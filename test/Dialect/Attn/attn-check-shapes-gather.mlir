// The rules of the gather and deformable ops that are no relation of two sizes.
// With constants, an assertion that holds folds away.

// RUN: attn-opt %s --attn-check-shapes --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=cf.assert

!v = tensor<1x9x2x8xf32>
!shapes = tensor<2x2xi64>
!l = tensor<1x9x2x6x2xf32>
!w = tensor<1x9x2x6xf32>

// CHECK-LABEL: @points(
// CHECK: attn.deformable ins
// CHECK: cf.assert %false, "attn.deformable: points must add up to the number of samples"
// CHECK: cf.assert %false, "attn.deformable: points must each be from 0 to 2^29"
func.func @points(%v: !v, %shapes: !shapes, %l: !l, %w: !w) -> !v {
  %minus1 = arith.constant -1 : index
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  %c7 = arith.constant 7 : index
  %0 = attn.deformable ins(%v, %shapes, %l, %w : !v, !shapes, !l, !w) points(%c0, %c6)
      outs(%v : !v) -> !v
  %1 = attn.deformable ins(%0, %shapes, %l, %w : !v, !shapes, !l, !w) points(%c0, %c7)
      outs(%v : !v) -> !v
  %2 = attn.deformable ins(%1, %shapes, %l, %w : !v, !shapes, !l, !w) points(%minus1, %c7)
      outs(%v : !v) -> !v
  return %2 : !v
}

!p = tensor<1x9x2xf32>
!table = tensor<1x6x4xi32>

// CHECK-LABEL: @grid(
// CHECK: attn.nearest4
// CHECK: cf.assert %false, "attn.nearest4: the grid's height and width must be from 1 to 2^29"
// CHECK: cf.assert %false, "attn.deformable_points: the table must have a row for each cell of the grid"
func.func @grid(%p: !p, %empty: !table, %v: !v, %l: !l, %w: !w, %tau: f32) -> (!table, !v) {
  %minus2 = arith.constant -2 : index
  %minus3 = arith.constant -3 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %0 = attn.nearest4 ins(%p : !p) grid(%c2, %c3) outs(%empty : !table) -> !table
  %1 = attn.nearest4 ins(%p : !p) grid(%minus2, %minus3) outs(%empty : !table) -> !table
  %2 = attn.deformable_points ins(%p, %p, %l, %w, %v : !p, !p, !l, !w, !v) tau(%tau : f32)
      nearest(%1 : !table) grid(%c3, %c3) outs(%v : !v) -> !v
  return %0, %2 : !table, !v
}

!long = tensor<1x268435456x1x4xf32>
!pairs = tensor<1x268435456x1x4x2xf32>

// There are 2^30 samples.
// CHECK-LABEL: @taps(
// CHECK: attn.deformable_backward {{.*}} discrete
// CHECK: cf.assert %false, "attn.deformable_backward: a head must have fewer than 2^31 taps"
// CHECK: cf.assert %false, "attn.gather_backward: a head must have fewer than 2^31 taps"
func.func @taps(%x: !long, %shapes: !shapes, %l: !pairs) -> !long {
  %0:3 = attn.deformable_backward ins(%x, %shapes, %l, %x : !long, !shapes, !pairs, !long)
      grads(%x : !long) discrete outs(%x, %l, %x : !long, !pairs, !long) -> !long, !pairs, !long
  %1:3 = attn.deformable_backward ins(%x, %shapes, %l, %x : !long, !shapes, !pairs, !long)
      grads(%0#0 : !long) outs(%x, %l, %x : !long, !pairs, !long) -> !long, !pairs, !long
  %2:2 = attn.gather_backward ins(%x : !long) samples(%x : !long) grads(%1#0 : !long)
      outs(%x, %x : !long, !long) {
    ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %w: f32):
      attn.yield %i, %w, %s, %w : i32, f32, i32, f32
    } -> !long, !long
  return %2#0 : !long
}
