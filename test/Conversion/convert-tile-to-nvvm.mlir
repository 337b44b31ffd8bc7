// What both generations lower with the same patterns. A kernel without a ring has no
// producer, even on Hopper.

// RUN: attn-opt %s --convert-tile-to-nvvm=target=sm_89 --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AMPERE --implicit-check-not=tile. \
// RUN:       --implicit-check-not=llvm.load --implicit-check-not=ptx.red_add \
// RUN:       --implicit-check-not=math.cos --implicit-check-not=nvvm.vote
// RUN: attn-opt %s --convert-tile-to-nvvm=target=sm_90a --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefixes=CHECK,HOPPER --implicit-check-not=tile. \
// RUN:       --implicit-check-not=llvm.load --implicit-check-not=ptx.red_add \
// RUN:       --implicit-check-not=math.cos --implicit-check-not=nvvm.vote

!sums = memref<?x1024xf32>
!floats = !tile.regs<64x16xf32, rows>
!column = !tile.regs<64x1xf32, rows>
!places = !tile.regs<64x1xi32, rows>

gpu.module @kernels {
  // A thread has 8 elements. Hopper moves four at a time.
  // CHECK-LABEL:    gpu.func @sums(
  // CHECK-SAME:     nvvm.reqntid = array<i32: 128, 1, 1>
  // AMPERE-COUNT-8: llvm.load
  // AMPERE-COUNT-8: ptx.red_add
  // HOPPER-COUNT-2: llvm.load {{.*}} vector<4xf32>
  // HOPPER-COUNT-2: ptx.red_add
  gpu.func @sums(%from: !sums, %to: !sums, %n: i32) kernel
      attributes {tile.warpgroups = 1, tile.shared_bytes = 0} {
    %x = tile.collect %from[%n] : !sums -> !floats
    tile.accumulate %x, %to[%n] : !floats, !sums
    gpu.return
  }

  // A warp whose ceilings, one for each of a lane's rows, are too low does nothing more.
  // Otherwise it bounds all of its elements, and then visits each 8 columns only if
  // some lane may win there. The four lanes of a row compare notes at the end.
  // CHECK-LABEL:   gpu.func @argmax(
  // CHECK-COUNT-2: math.tanh
  // CHECK-NOT:     math.
  // CHECK:         %[[REACHES:.*]] = nvvm.vote.sync any
  // CHECK-NEXT:    scf.if %[[REACHES]]
  // CHECK:         %[[LEFT:.*]] = nvvm.vote.sync any
  // CHECK:         %[[RIGHT:.*]] = nvvm.vote.sync any
  // CHECK:         scf.if %[[LEFT]]
  // CHECK-COUNT-4:   math.cos
  // CHECK:         scf.if %[[RIGHT]]
  // CHECK-COUNT-4:   math.cos
  // CHECK-COUNT-8: nvvm.shfl.sync bfly
  // CHECK-NOT:     nvvm.shfl.sync
  // CHECK-COUNT-2: memref.store
  gpu.func @argmax(%winners: memref<64xi32>, %n: i32) kernel
      attributes {tile.warpgroups = 1, tile.shared_bytes = 0} {
    %x = tile.zeros : !floats
    %floor = tile.zeros : !column
    %largest, %place = tile.argmax %x from %floor row %n column %n : !floats {
    ^bb0(%i: i32, %j: i32, %element: f32):
      %both = arith.xori %i, %j : i32
      %angle = arith.sitofp %both : i32 to f32
      %value = math.cos %angle : f32
      tile.yield %value : f32
    } bound {
    ^bb0(%i: i32, %j: i32, %element: f32):
      %key = arith.uitofp %j : i32 to f32
      %bound = math.exp %key : f32
      tile.yield %bound : f32
    } ceiling {
    ^bb0(%i: i32, %first: i32, %most: f32):
      %row = arith.uitofp %i : i32 to f32
      %ceiling = math.tanh %row : f32
      tile.yield %ceiling : f32
    }
    tile.map %place : (!places) -> () {
    ^bb0(%i: i32, %j: i32, %key: i32):
      %at = arith.index_cast %i : i32 to index
      memref.store %key, %winners[%at] : memref<64xi32>
    }
    gpu.return
  }
}
