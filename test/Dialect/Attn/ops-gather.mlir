// The gather and deformable ops in the custom form, the generic one and bytecode,
// and on buffers.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s
// RUN: attn-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --implicit-check-not=tensor

!t = tensor<?x?x?x24xf16>
!one = tensor<?x?x?x?xf16>
!two = tensor<?x?x?x?x2xf32>
!wide = tensor<?x?x?x?xf32>

// CHECK-LABEL: @gather(
// CHECK:      attn.gather ins({{[^)]*}}) samples({{[^)]*}}) outs({{[^)]*}}) {
// CHECK:        attn.yield {{.*}} : i32, f32, i32, f32
// CHECK-NEXT: } {mine}
// CHECK:      attn.gather_backward ins({{[^)]*}}) samples({{[^)]*}}) grads({{[^)]*}}) deterministic outs(
func.func @gather(%x: !t, %one: !one, %two: !two, %wide: !wide) -> !wide {
  %out = attn.gather ins(%x : !t) samples(%one, %two : !one, !two) outs(%x : !t) {
    ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %u: f32, %v: f32, %w: f32):
      attn.yield %i, %u, %s, %w : i32, f32, i32, f32
    } {mine} -> !t
  %d:2 = attn.gather_backward ins(%x : !t) samples(%one : !one) grads(%out : !t) deterministic
      outs(%x, %wide : !t, !wide) {
    ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %u: f32):
      attn.yield %i, %u : i32, f32
    } -> !t, !wide
  return %d#1 : !wide
}

!shapes = tensor<?x2xi64>
!starts = tensor<?xi32>

// Options are read in any order, and printed in one.
// CHECK-LABEL: @deformable(
// CHECK: attn.deformable ins({{[^)]*}}) level_start(%arg4 : {{[^)]*}}) points(%arg5, %arg5) discrete outs(
// CHECK: attn.deformable_backward ins({{[^)]*}}) grads({{[^)]*}}) points(%arg5) deterministic outs(
func.func @deformable(%x: !t, %shapes: !shapes, %two: !two, %one: !one, %starts: !starts,
                      %n: index) -> !two {
  %out = attn.deformable ins(%x, %shapes, %two, %one : !t, !shapes, !two, !one)
      discrete points(%n, %n) level_start(%starts : !starts) outs(%x : !t) -> !t
  %d:3 = attn.deformable_backward ins(%x, %shapes, %two, %one : !t, !shapes, !two, !one)
      grads(%out : !t) deterministic points(%n) outs(%x, %two, %one : !t, !two, !one)
      -> !t, !two, !one
  return %d#1 : !two
}

!cells = tensor<?x?x2xi16>
!positions = tensor<?x?x2xf32>
!table = tensor<?x?x4xi32>
!tau = tensor<f32>

// CHECK-LABEL: @points(
// CHECK: attn.nearest4 ins({{[^)]*}}) grid(%arg8, %arg9) outs(
// CHECK: attn.deformable_points ins({{[^)]*}}) tau(%arg7 : f32) nearest({{[^)]*}}) grid(%arg8, %arg9) outs(
// CHECK: attn.deformable_points_backward {{.*}} grid(%arg8, %arg9) grads({{[^)]*}}) deterministic outs(
func.func @points(%x: !t, %cells: !cells, %positions: !positions, %two: !two, %one: !one,
                  %empty: !table, %tau: !tau, %number: f32, %h: index, %w: index) -> !tau {
  %table = attn.nearest4 ins(%cells : !cells) grid(%h, %w) outs(%empty : !table) -> !table
  %out = attn.deformable_points
      ins(%positions, %cells, %two, %one, %x : !positions, !cells, !two, !one, !t)
      tau(%number : f32) nearest(%table : !table) grid(%h, %w) outs(%x : !t) -> !t
  %d:5 = attn.deformable_points_backward
      ins(%cells, %cells, %two, %one, %x : !cells, !cells, !two, !one, !t)
      tau(%tau : !tau) nearest(%table : !table) grid(%h, %w) grads(%out : !t) deterministic
      outs(%positions, %two, %one, %x, %tau : !positions, !two, !one, !t, !tau)
      -> !positions, !two, !one, !t, !tau
  return %d#4 : !tau
}
