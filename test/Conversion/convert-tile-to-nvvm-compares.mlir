// A thread's eight elements differ by constants in their rows and columns.

// RUN: attn-opt %s --convert-tile-to-nvvm=target=sm_89 --canonicalize --cse | FileCheck %s

!sums = memref<?x1024xf32>
!floats = !tile.regs<64x16xf32, rows>

gpu.module @kernels {
  // They share one saturated difference, and compare it with those constants.
  // CHECK-LABEL:   gpu.func @shared(
  // CHECK:         %[[DIFFERENCE:.*]] = arith.trunci %{{.*}} : i64 to i32
  // CHECK-COUNT-6: arith.cmpi sle, %[[DIFFERENCE]], %c
  // CHECK-NOT:     arith.cmpi sle
  gpu.func @shared(%to: !sums, %n: i32) kernel
      attributes {tile.warpgroups = 1, tile.shared_bytes = 0} {
    %zeros = tile.zeros : !floats
    %x = tile.map %zeros row %n column %n : (!floats) -> !floats {
    ^bb0(%i: i32, %j: i32, %zero: f32):
      %sees = arith.cmpi sle, %j, %i : i32
      %one = arith.uitofp %sees : i1 to f32
      tile.yield %one : f32
    }
    tile.accumulate %x, %to[%n] : !floats, !sums
    gpu.return
  }

  // With a bound that is each column's own, no difference is shared, and none is made.
  // CHECK-LABEL:   gpu.func @own(
  // CHECK-NOT:     arith.subi
  // CHECK-COUNT-8: arith.cmpi sle
  // CHECK-NOT:     arith.subi
  gpu.func @own(%to: !sums, %n: i32) kernel
      attributes {tile.warpgroups = 1, tile.shared_bytes = 0} {
    %zeros = tile.zeros : !floats
    %x = tile.map %zeros row %n column %n : (!floats) -> !floats {
    ^bb0(%i: i32, %j: i32, %zero: f32):
      %bound = arith.muli %j, %j : i32
      %sees = arith.cmpi sle, %bound, %i : i32
      %one = arith.uitofp %sees : i1 to f32
      tile.yield %one : f32
    }
    tile.accumulate %x, %to[%n] : !floats, !sums
    gpu.return
  }
}
