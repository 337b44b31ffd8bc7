// Every op and type, in the custom form, the generic one and bytecode.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s

!memory = memref<?x?x64xbf16>
!shared = !tile.shared<128x64xbf16>
!halves = !tile.regs<128x64xbf16, rows>
!square = !tile.regs<128x128xf32, rows>
!floats = !tile.regs<128x64xf32, rows>
!column = !tile.regs<128x1xf32, rows>
!tiles = !tile.ring<2 x !shared>
!sums = memref<?x8192xf32>
!staging = !tile.ring<1 x !tile.shared<128x64xf32>>
!numbers = !tile.ring<2 x i32>

// CHECK-LABEL: @types(
// CHECK-SAME: !tile.regs<128x64xf32, rows>, !tile.regs<64x512xf16, columns>, !tile.shared<128x72xbf16>
// CHECK-SAME: !tile.pending<!tile.regs<128x128xf32, rows>>
// CHECK-SAME: !tile.ring<2 x !tile.shared<128x64xbf16>>, !tile.ring<2 x i32>
func.func private @types(!floats, !tile.regs<64x512xf16, columns>, !tile.shared<128x72xbf16>,
                         !tile.pending<!square>, !tiles, !numbers)

// CHECK-LABEL: @items(
// CHECK: tile.multiprocessors
// CHECK: tile.items %arg0 {
// CHECK: tile.items %arg0 claim %arg1 : memref<i32> {
func.func @items(%count: i32, %counter: memref<i32>) {
  %blocks = tile.multiprocessors
  tile.items %count {
  ^bb0(%item: i32):
  }
  tile.items %count claim %counter : memref<i32> {
  ^bb0(%item: i32):
  }
  return
}

// CHECK-LABEL: @copies(
// CHECK: tile.load %arg0[%arg1, %arg1, %arg1] : memref<?x?x64xbf16> -> !tile.shared<128x64xbf16>
// CHECK: tile.load %arg0[%arg1, %arg1, %arg1] stages 3 :
// CHECK: tile.store %arg2, %arg0[%arg1, %arg1, %arg1] : !tile.regs<128x64xbf16, rows>, memref<?x?x64xbf16>
// CHECK: tile.store staged %arg2,
// CHECK: tile.store %arg2, {{.*}} through %arg3 : !tile.ring<2 x !tile.shared<128x64xbf16>> :
// CHECK: tile.share %arg2 : !tile.regs<128x64xbf16, rows> -> !tile.shared<128x64xbf16>
// CHECK: tile.share %arg2 through %arg3 :
// CHECK: tile.barrier
func.func @copies(%memory: !memory, %n: i32, %x: !halves, %ring: !tiles) {
  %once = tile.load %memory[%n, %n, %n] : !memory -> !shared
  %ahead = tile.load %memory[%n, %n, %n] stages 3 : !memory -> !shared
  tile.store %x, %memory[%n, %n, %n] : !halves, !memory
  tile.store staged %x, %memory[%n, %n, %n] : !halves, !memory
  tile.store %x, %memory[%n, %n, %n] through %ring : !tiles : !halves, !memory
  %forAll = tile.share %x : !halves -> !shared
  %inASlot = tile.share %x through %ring : !tiles : !halves -> !shared
  tile.barrier
  return
}

// CHECK-LABEL: @sums(
// CHECK: tile.accumulate %arg2, %arg0[%arg1] : !tile.regs<128x64xf32, rows>, memref<?x8192xf32>
// CHECK: tile.accumulate staged %arg2,
// CHECK: tile.accumulate %arg2, {{.*}} through %arg3 : !tile.ring<1 x !tile.shared<128x64xf32>> :
// CHECK: tile.collect %arg0[%arg1] : memref<?x8192xf32> -> !tile.regs<128x64xf32, rows>
func.func @sums(%sums: !sums, %n: i32, %x: !floats, %ring: !staging) {
  tile.accumulate %x, %sums[%n] : !floats, !sums
  tile.accumulate staged %x, %sums[%n] : !floats, !sums
  tile.accumulate %x, %sums[%n] through %ring : !staging : !floats, !sums
  %total = tile.collect %sums[%n] : !sums -> !floats
  return
}

// CHECK-LABEL: @products(
// CHECK: %[[S:.*]] = tile.matmul %arg0, %arg0 transposed :
// CHECK: tile.matmul %arg0 transposed, %arg0 : {{.*}} -> !tile.regs<64x64xf32, columns>
// CHECK: %[[STARTED:.*]] = tile.start %arg1, %arg0 transposed, %[[S]] :
// CHECK: tile.wait %[[STARTED]] : !tile.pending<!tile.regs<128x128xf32, rows>>
func.func @products(%a: !shared, %b: !halves) {
  %s = tile.matmul %a, %a transposed : !shared, !shared -> !square
  %t = tile.matmul %a transposed, %a : !shared, !shared -> !tile.regs<64x64xf32, columns>
  %started = tile.start %b, %a transposed, %s : !halves, !shared, !square -> !tile.pending<!square>
  %sum = tile.wait %started : !tile.pending<!square>
  return
}

// CHECK-LABEL: @registers(
// CHECK: %[[ZEROS:.*]] = tile.zeros : !tile.regs<128x64xf32, rows>
// CHECK: %[[MAX:.*]] = tile.reduce max %[[ZEROS]] : {{.*}} -> !tile.regs<128x1xf32, rows>
// CHECK: tile.reduce add %[[ZEROS]] : {{.*}} -> !tile.regs<128x8xf32, rows>
// CHECK: tile.adjust_rows mul %[[ZEROS]], %[[MAX]] : !tile.regs<128x64xf32, rows>
// CHECK: tile.convert %[[ZEROS]] : {{.*}} -> !tile.regs<128x64xbf16, rows>
// CHECK: :2 = tile.map %[[ZEROS]], %[[MAX]] row %arg0 column %arg0 :
// CHECK:   tile.yield %{{.*}}, %{{.*}} : f32, f32
// CHECK: tile.map %[[MAX]] : (!tile.regs<128x1xf32, rows>) -> () {
func.func @registers(%n: i32, %log: memref<f32>) {
  %zeros = tile.zeros : !floats
  %max = tile.reduce max %zeros : !floats -> !column
  %sums = tile.reduce add %zeros : !floats -> !tile.regs<128x8xf32, rows>
  %scaled = tile.adjust_rows mul %zeros, %max : !floats
  %rounded = tile.convert %zeros : !floats -> !halves
  %both:2 = tile.map %zeros, %max row %n column %n : (!floats, !column) -> (!floats, !floats) {
  ^bb0(%i: i32, %j: i32, %x: f32, %m: f32):
    tile.yield %m, %x : f32, f32
  }
  tile.map %max : (!column) -> () {
  ^bb0(%i: i32, %j: i32, %m: f32):
    memref.store %m, %log[] : memref<f32>
  }
  return
}

// A map takes an argument for each row of a shared tile.
// CHECK-LABEL: @columns(
// CHECK: %[[BITS:.*]] = tile.map %arg0, %arg1 : {{.*}} -> !tile.regs<64x64xi32, columns>
// CHECK: tile.convert %[[BITS]] : {{.*}} -> !tile.regs<64x64xf16, columns>
// CHECK: tile.reduce add %arg0 : {{.*}} -> !tile.regs<64x16xf32, columns>
func.func @columns(%x: !tile.regs<64x64xf32, columns>, %pairs: !tile.shared<2x64xf32>) {
  %bits = tile.map %x, %pairs
      : (!tile.regs<64x64xf32, columns>, !tile.shared<2x64xf32>) -> !tile.regs<64x64xi32, columns> {
  ^bb0(%i: i32, %j: i32, %element: f32, %above: f32, %below: f32):
    tile.yield %j : i32
  }
  %halves = tile.convert %bits : !tile.regs<64x64xi32, columns> -> !tile.regs<64x64xf16, columns>
  %sums = tile.reduce add %x : !tile.regs<64x64xf32, columns> -> !tile.regs<64x16xf32, columns>
  return
}

// CHECK-LABEL: @argmax(
// CHECK:     tile.argmax %arg0 from %arg1 row %arg2 column %arg3 : !tile.regs<128x64xf32, rows> {
// CHECK-NOT: bound
// CHECK:     tile.argmax
// CHECK:     } bound {
// CHECK:     } ceiling {
// CHECK:     return %{{.*}} : !tile.regs<128x1xi32, rows>
func.func @argmax(%x: !floats, %floor: !column, %row: i32, %key: i32)
    -> !tile.regs<128x1xi32, rows> {
  %largest, %place = tile.argmax %x from %floor row %row column %key : !floats {
  ^bb0(%i: i32, %j: i32, %element: f32):
    tile.yield %element : f32
  }
  %again:2 = tile.argmax %x from %largest row %row column %key : !floats {
  ^bb0(%i: i32, %j: i32, %element: f32):
    tile.yield %element : f32
  } bound {
  ^bb0(%i: i32, %j: i32, %element: f32):
    tile.yield %element : f32
  } ceiling {
  ^bb0(%i: i32, %first: i32, %most: f32):
    tile.yield %most : f32
  }
  return %place : !tile.regs<128x1xi32, rows>
}

gpu.module @kernels {
  // CHECK-LABEL: @roles(
  // CHECK:      %[[TILES:.*]] = tile.ring slots 0 barriers 32768 : !tile.ring<2 x !tile.shared<128x64xbf16>>
  // CHECK-NEXT: %[[NUMBERS:.*]] = tile.ring : !tile.ring<2 x i32>
  // CHECK-NEXT: tile.roles producer {
  // CHECK-NEXT:   tile.fill %[[TILES]], %arg0[%arg1, %arg1, %arg1] :
  // CHECK-NEXT:   tile.send %[[NUMBERS]], %arg1 :
  // CHECK-NEXT: } consumers {
  // CHECK-NEXT:   %[[TILE:.*]] = tile.acquire %[[TILES]] leaving 1 :
  // CHECK-NEXT:   tile.take_turn
  // CHECK-NEXT:   tile.pass_turn
  // CHECK-NEXT:   tile.receive %[[NUMBERS]] :
  // CHECK-NEXT:   tile.release %[[TILE]] :
  gpu.func @roles(%memory: !memory, %n: i32) kernel {
    %tiles = tile.ring slots 0 barriers 32768 : !tiles
    %numbers = tile.ring : !numbers
    tile.roles producer {
      tile.fill %tiles, %memory[%n, %n, %n] : !tiles, !memory
      tile.send %numbers, %n : !numbers
    } consumers {
      %tile = tile.acquire %tiles leaving 1 : !tiles
      tile.take_turn
      tile.pass_turn
      %number = tile.receive %numbers : !numbers
      tile.release %tile : !shared
    }
    gpu.return
  }
}
