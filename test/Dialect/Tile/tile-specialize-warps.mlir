// RUN: attn-opt %s --split-input-file --verify-diagnostics --tile-specialize-warps \
// RUN:   | FileCheck %s --implicit-check-not=ub.poison --implicit-check-not="_turn{{$}}"

!memory = memref<?x128xf16>
!shared = !tile.shared<128x128xf16>
!ring = !tile.ring<2 x !shared>
!floats = !tile.regs<128x128xf32, rows>
!halves = !tile.regs<128x128xf16, rows>
!pending = !tile.pending<!floats>

gpu.module @kernels {
  // Both roles run the loop. Only the producer computes the address, and only
  // the consumers carry the sum.
  // CHECK-LABEL: @loop(
  // CHECK:      tile.roles producer {
  // CHECK-NEXT:   scf.for %{{.*}} to %arg1 step %c1_i32 : i32 {
  // CHECK-NEXT:     arith.muli
  // CHECK-NEXT:     tile.fill
  // CHECK-NEXT:   }
  // CHECK-NEXT: } consumers {
  // CHECK:        scf.for {{.*}} iter_args(
  // CHECK-NEXT:     tile.acquire
  // CHECK-NEXT:     tile.start
  // CHECK-NEXT:     tile.wait
  // CHECK-NEXT:     tile.release
  // CHECK:        tile.store
  gpu.func @loop(%memory: !memory, %steps: i32) kernel attributes {tile.warpgroups = 2} {
    %ring = tile.ring : !ring
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c128 = arith.constant 128 : i32
    %zeros = tile.zeros : !floats
    %total = scf.for %step = %c0 to %steps step %c1 iter_args(%sum = %zeros) -> !floats : i32 {
      %row = arith.muli %step, %c128 : i32
      tile.fill %ring, %memory[%row, %c0] : !ring, !memory
      %a = tile.acquire %ring : !ring
      %started = tile.start %a, %a, %sum : !shared, !shared, !floats -> !pending
      %next = tile.wait %started : !pending
      tile.release %a : !shared
      scf.yield %next : !floats
    }
    %out = tile.convert %total : !floats -> !halves
    tile.store %out, %memory[%c0, %c0] : !halves, !memory
    gpu.return
  }

  // A scalar op takes effect once. A write in a map is the consumers'.
  // CHECK-LABEL: @atomic(
  // CHECK:      %[[RING:.*]] = tile.ring : !tile.ring<2 x i32>
  // CHECK:      tile.roles producer {
  // CHECK-NEXT:   %[[CLAIMED:.*]] = memref.atomic_rmw
  // CHECK-NEXT:   tile.send %[[RING]], %[[CLAIMED]]
  // CHECK-NEXT: } consumers {
  // CHECK-NEXT:   %[[RECEIVED:.*]] = tile.receive %[[RING]]
  // CHECK:        tile.map %{{.*}} row %[[RECEIVED]]
  // CHECK:          memref.store
  gpu.func @atomic(%counter: memref<i32>, %n: i32) kernel attributes {tile.warpgroups = 2} {
    %claimed = memref.atomic_rmw addi %n, %counter[] : (i32, memref<i32>) -> i32
    %zeros = tile.zeros : !floats
    tile.map %zeros row %claimed : (!floats) -> () {
    ^bb0(%i: i32, %j: i32, %x: f32):
      memref.store %i, %counter[] : memref<i32>
    }
    gpu.return
  }

  // The consumers do not read what the producer relays. Its ring is as deep as the tiles'.
  // CHECK-LABEL: @relay(
  // CHECK:      %[[RING:.*]] = tile.ring : !tile.ring<4 x i32>
  // CHECK:      tile.roles producer {
  // CHECK-NEXT:   %[[ROW:.*]] = memref.load
  // CHECK-NEXT:   tile.fill %{{.*}}[%[[ROW]], %[[ROW]]]
  // CHECK-NEXT:   tile.send %[[RING]], %[[ROW]]
  // CHECK-NEXT: } consumers {
  // CHECK-NEXT:   %[[RECEIVED:.*]] = tile.receive %[[RING]]
  // CHECK-NOT:    memref.load
  // CHECK:        tile.store %{{.*}}[%[[RECEIVED]], %[[RECEIVED]]]
  gpu.func @relay(%memory: !memory, %table: memref<i32>) kernel attributes {tile.warpgroups = 2} {
    %ring = tile.ring : !tile.ring<4 x !shared>
    %row = memref.load %table[] : memref<i32>
    tile.fill %ring, %memory[%row, %row] : !tile.ring<4 x !shared>, !memory
    %relayed = tile.relay %row
    %zeros = tile.zeros : !floats
    %out = tile.convert %zeros : !floats -> !halves
    tile.store %out, %memory[%relayed, %relayed] : !halves, !memory
    gpu.return
  }

  // Two products that start together share a turn.
  // CHECK-LABEL: @turns(
  // CHECK:      tile.acquire
  // CHECK-NEXT: tile.take_turn
  // CHECK-NEXT: tile.start
  // CHECK-NEXT: tile.start
  // CHECK-NEXT: tile.pass_turn
  // CHECK-NEXT: tile.wait
  // CHECK-NEXT: tile.wait
  // CHECK-NEXT: tile.take_turn
  // CHECK-NEXT: tile.start
  // CHECK-NEXT: tile.pass_turn
  gpu.func @turns(%memory: !memory, %n: i32) kernel
      attributes {tile.warpgroups = 2, tile.take_turns} {
    %ring = tile.ring : !ring
    tile.fill %ring, %memory[%n, %n] : !ring, !memory
    %a = tile.acquire %ring : !ring
    %first = tile.start %a, %a : !shared, !shared -> !pending
    %second = tile.start %a, %a transposed : !shared, !shared -> !pending
    %x = tile.wait %first : !pending
    %y = tile.wait %second : !pending
    %third = tile.start %a, %a, %x : !shared, !shared, !floats -> !pending
    %z = tile.wait %third : !pending
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @not_pipelined(%count: i32) kernel attributes {tile.warpgroups = 2} {
    // expected-error @below {{cannot be specialised: the input must come from --tile-pipeline}}
    tile.items %count {
    ^bb0(%item: i32):
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @float_atomic(%sum: memref<f32>, %x: f32) kernel attributes {tile.warpgroups = 2} {
    // expected-error @below {{gives a value that the producer cannot send, as it is not an i32}}
    %old = memref.atomic_rmw addf %x, %sum[] : (f32, memref<f32>) -> f32
    gpu.return
  }
}
