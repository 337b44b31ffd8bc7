// RUN: attn-opt %s --tile-pipeline | FileCheck %s

!memory = memref<?x128xf16>
!shared = !tile.shared<128x128xf16>
!floats = !tile.regs<128x128xf32, rows>

gpu.module @kernels {
  // A read for each column goes before the product, with the index that it needs.
  // One for each row stays, and so does a second for each column.
  // CHECK-LABEL: @bias(
  // CHECK-SAME:  %[[SLOPES:[^:]*]]: memref<?xf32>, %[[BIAS:[^:]*]]: memref<?xbf16>, %[[N:[^:]*]]: i32
  // CHECK-NEXT: tile.ring
  // CHECK-NEXT: %[[WORDS:.*]] = tile.map column %[[N]] : () -> !tile.regs<128x128xi32, rows>
  // CHECK-NEXT: ^bb0(%{{.*}}: i32, %[[J:.*]]: i32):
  // CHECK-NEXT:   %[[AT:.*]] = arith.index_cast %[[J]]
  // CHECK-NEXT:   memref.load %[[BIAS]][%[[AT]]]
  // CHECK-NOT:    memref.load
  // CHECK:      tile.start
  // CHECK-NEXT: %[[SCORES:.*]] = tile.wait
  // CHECK:      tile.map %[[SCORES]], %[[WORDS]] column %[[N]]
  // CHECK-NEXT: ^bb0(%{{.*}}: f32, %[[WORD:.*]]: i32):
  // CHECK:        memref.load %[[SLOPES]]
  // CHECK-NOT:    memref.load
  // CHECK:        %[[BITS:.*]] = arith.trunci %[[WORD]] : i32 to i16
  // CHECK-NEXT:   arith.bitcast %[[BITS]] : i16 to bf16
  // CHECK-NEXT:   memref.load %[[SLOPES]]
  gpu.func @bias(%memory: !memory, %out: memref<?x128xf32>, %slopes: memref<?xf32>, %bias: memref<?xbf16>, %n: i32)
      kernel attributes {tile.warpgroups = 2} {
    %a = tile.load %memory[%n, %n] : !memory -> !shared
    %scores = tile.matmul %a, %a transposed : !shared, !shared -> !floats
    %biased = tile.map %scores column %n : (!floats) -> !floats {
    ^bb0(%i: i32, %j: i32, %score: f32):
      %row = arith.index_cast %i : i32 to index
      %column = arith.index_cast %j : i32 to index
      %slope = memref.load %slopes[%row] : memref<?xf32>
      %narrow = memref.load %bias[%column] : memref<?xbf16>
      %second = memref.load %slopes[%column] : memref<?xf32>
      %wide = arith.extf %narrow : bf16 to f32
      %sum = math.fma %score, %slope, %wide : f32
      %all = arith.addf %sum, %second : f32
      tile.yield %all : f32
    }
    tile.store %biased, %out[%n, %n] : !floats, memref<?x128xf32>
    gpu.return
  }

  // A read stays if the score gives its place, even from within a branch, or if
  // an element of a tile cannot hold it.
  // CHECK-LABEL: @stays(
  // CHECK-NOT: memref.load
  // CHECK:     tile.wait
  // CHECK-COUNT-2: memref.load
  gpu.func @stays(%memory: !memory, %out: memref<?x128xf32>, %table: memref<?xf32>, %long: memref<?xi64>, %n: i32, %if: i1)
      kernel attributes {tile.warpgroups = 2} {
    %a = tile.load %memory[%n, %n] : !memory -> !shared
    %scores = tile.matmul %a, %a transposed : !shared, !shared -> !floats
    %read = tile.map %scores : (!floats) -> !floats {
    ^bb0(%i: i32, %j: i32, %score: f32):
      %place = scf.if %if -> i32 {
        %whole = arith.fptosi %score : f32 to i32
        scf.yield %whole : i32
      } else {
        scf.yield %j : i32
      }
      %at = arith.index_cast %place : i32 to index
      %column = arith.index_cast %j : i32 to index
      %x = memref.load %table[%at] : memref<?xf32>
      %y = memref.load %long[%column] : memref<?xi64>
      %z = arith.sitofp %y : i64 to f32
      %sum = arith.addf %x, %z : f32
      tile.yield %sum : f32
    }
    tile.store %read, %out[%n, %n] : !floats, memref<?x128xf32>
    gpu.return
  }
}
