// RUN: attn-opt %s --split-input-file --verify-diagnostics --tile-prefetch --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=tile.load --implicit-check-not=tile.fill \
// RUN:       --implicit-check-not=tile.acquire

!memory = memref<?x64xf16>
!shared = !tile.shared<64x64xf16>
!floats = !tile.regs<64x64xf32, rows>
!halves = !tile.regs<64x64xf16, rows>
!sums = memref<?x4096xf32>

gpu.module @kernels {
  // With one slot each, v lands during the first product and the next k during
  // the second. The last step loads its k again, in place of one past the end.
  // CHECK-LABEL: @alternating(
  // CHECK:      tile.fill %[[Q:[0-9]+]], %arg0
  // CHECK-NEXT: tile.fill %[[K:[0-9]+]], %arg1[%c0_i32,
  // CHECK-NEXT: tile.acquire %[[Q]] leaving 1
  // CHECK:      scf.for %[[STEP:.*]] = %c0_i32
  // CHECK-NEXT:   tile.acquire %[[K]] leaving 0
  // CHECK:        tile.fill %[[V:[0-9]+]], %arg2
  // CHECK-NEXT:   tile.matmul
  // CHECK:        tile.acquire %[[V]] leaving 0
  // CHECK-NEXT:   %[[NEXT:.*]] = arith.addi %[[STEP]], %c1_i32
  // CHECK-NEXT:   %[[CLAMPED:.*]] = arith.minsi %[[NEXT]], %c7_i32
  // CHECK-NEXT:   tile.fill %[[K]], %arg1[%[[CLAMPED]],
  // CHECK-NEXT:   tile.matmul
  gpu.func @alternating(%q: !memory, %k: !memory, %v: !memory) kernel
      attributes {tile.warpgroups = 1} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %zeros = tile.zeros : !floats
    %queries = tile.load %q[%c0, %c0] : !memory -> !shared
    %total = scf.for %step = %c0 to %c8 step %c1 iter_args(%sum = %zeros) -> !floats : i32 {
      %keys = tile.load %k[%step, %c0] : !memory -> !shared
      %scores = tile.matmul %queries, %keys transposed : !shared, !shared -> !floats
      %p = tile.convert %scores : !floats -> !halves
      %values = tile.load %v[%step, %c0] : !memory -> !shared
      %next = tile.matmul %p, %values, %sum : !halves, !shared, !floats -> !floats
      scf.yield %next : !floats
    }
    %out = tile.convert %total : !floats -> !halves
    tile.store %out, %q[%c0, %c0] : !halves, !memory
    gpu.return
  }

  // A step reads the next one's entry of the table after its first barrier, and passes it on.
  // CHECK-LABEL: @read_early(
  // CHECK:      %[[FIRST:.*]] = memref.load %arg1[%c0]
  // CHECK-NEXT: tile.fill %{{.*}}, %arg0[%[[FIRST]],
  // CHECK:      scf.for {{.*}} iter_args(%[[CURRENT:.*]] = %[[FIRST]])
  // CHECK-NEXT:   tile.acquire
  // CHECK:        %[[NEXT:.*]] = memref.load %arg1
  // CHECK-NEXT:   tile.fill %{{.*}}, %arg0[%[[CURRENT]],
  // CHECK-NOT:    memref.load
  // CHECK:        tile.acquire
  // CHECK-NEXT:   tile.fill %{{.*}}, %arg0[%[[NEXT]],
  // CHECK:        scf.yield %[[NEXT]]
  gpu.func @read_early(%k: !memory, %table: memref<8xi32>, %n: i32) kernel
      attributes {tile.warpgroups = 1} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    scf.for %step = %c0 to %c8 step %c1 {
      %row = memref.load %table[%step] : memref<8xi32>
      %keys = tile.load %k[%row, %n] : !memory -> !shared
      %values = tile.load %k[%row, %n] : !memory -> !shared
    }
    gpu.return
  }

  // Three slots keep two tiles on the way. The table is read as far ahead.
  // CHECK-LABEL: @through_a_table(
  // CHECK:      memref.load %arg1[%c0]
  // CHECK-NEXT: tile.fill
  // CHECK-NEXT: memref.load %arg1[%c1]
  // CHECK-NEXT: tile.fill
  // CHECK:      scf.for %[[STEP:.*]] = %c0
  // CHECK-NEXT:   tile.acquire %{{.*}} leaving 1
  // CHECK-NEXT:   arith.addi %[[STEP]], %c2
  // CHECK:        %[[ROW:.*]] = memref.load %arg1
  // CHECK-NEXT:   tile.fill %{{.*}}, %arg0[%[[ROW]],
  gpu.func @through_a_table(%k: !memory, %table: memref<8xi32>, %n: i32) kernel
      attributes {tile.warpgroups = 1} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    scf.for %step = %c0 to %c8 step %c1 {
      %row = memref.load %table[%step] : memref<8xi32>
      %keys = tile.load %k[%row, %n] stages 3 : !memory -> !shared
    }
    gpu.return
  }

  // Tiles that are held together take one barrier, which also frees the last step's.
  // CHECK-LABEL:   @together(
  // CHECK-COUNT-2: tile.fill
  // CHECK-NEXT:    scf.for
  // CHECK-NEXT:      tile.acquire %{{[0-9]+}} leaving 0 :
  // CHECK-NEXT:      tile.acquire %{{[0-9]+}} :
  // CHECK-COUNT-2:   tile.fill
  // CHECK-NEXT:      tile.matmul
  // CHECK-NOT:       tile.barrier
  gpu.func @together(%memory: !memory, %sums: !sums) kernel attributes {tile.warpgroups = 1} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    scf.for %step = %c0 to %c8 step %c1 : i32 {
      %a = tile.load %memory[%step, %c0] stages 2 : !memory -> !shared
      %b = tile.load %memory[%step, %c1] stages 2 : !memory -> !shared
      %part = tile.matmul %a, %b : !shared, !shared -> !floats
      tile.accumulate %part, %sums[%step] : !floats, !sums
    }
    gpu.return
  }

  // With one stage, the slots are free only after a second barrier.
  // CHECK-LABEL:   @one_stage(
  // CHECK-COUNT-2: tile.fill
  // CHECK-COUNT-2:   tile.acquire
  // CHECK-COUNT-2:   tile.release
  // CHECK-NEXT:      tile.barrier
  // CHECK-COUNT-2:   tile.fill
  // CHECK-NEXT:      tile.accumulate
  gpu.func @one_stage(%memory: !memory, %sums: !sums) kernel attributes {tile.warpgroups = 1} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    scf.for %step = %c0 to %c8 step %c1 : i32 {
      %a = tile.load %memory[%step, %c0] : !memory -> !shared
      %b = tile.load %memory[%step, %c1] : !memory -> !shared
      %part = tile.matmul %a, %b : !shared, !shared -> !floats
      tile.accumulate %part, %sums[%step] : !floats, !sums
    }
    gpu.return
  }

  // A share is such a barrier, so the fills run under the product that follows it.
  // CHECK-LABEL:   @sharing(
  // CHECK-COUNT-2: tile.fill
  // CHECK-COUNT-2:   tile.acquire
  // CHECK-NOT:       tile.barrier
  // CHECK:           tile.share {{.*}} through %{{.*}} : !tile.ring<1 x
  // CHECK-COUNT-2:   tile.fill
  // CHECK-NEXT:      tile.matmul
  gpu.func @sharing(%memory: !memory, %sums: !sums) kernel attributes {tile.warpgroups = 1} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    scf.for %step = %c0 to %c8 step %c1 : i32 {
      %a = tile.load %memory[%step, %c0] : !memory -> !shared
      %b = tile.load %memory[%step, %c1] : !memory -> !shared
      %scores = tile.matmul %a, %b : !shared, !shared -> !floats
      %p = tile.convert %scores : !floats -> !halves
      %shared = tile.share %p : !halves -> !shared
      %part = tile.matmul %shared transposed, %shared : !shared, !shared -> !floats
      tile.accumulate %part, %sums[%step] : !floats, !sums
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @in_a_branch(%k: memref<?x64xf16>, %n: i32, %c: i1) kernel
      attributes {tile.warpgroups = 1} {
    scf.if %c {
      // expected-error @below {{must be in the kernel's body, or in that of an outermost scf.for}}
      %keys = tile.load %k[%n, %n] : memref<?x64xf16> -> !tile.shared<64x64xf16>
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @carried_index(%k: memref<?x64xf16>, %n: i32) kernel attributes {tile.warpgroups = 1} {
    %end = scf.for %step = %n to %n step %n iter_args(%row = %n) -> i32 : i32 {
      // expected-error @below {{the loads of a loop need equal stages, and indices that follow from its counter}}
      %keys = tile.load %k[%row, %n] stages 2 : memref<?x64xf16> -> !tile.shared<64x64xf16>
      scf.yield %step : i32
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @may_not_run(%k: memref<?x64xf16>, %steps: i32) kernel
      attributes {tile.warpgroups = 1} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    // expected-error @below {{a loop that loads must count from 0 by 1, provably run, and have room for two tiles}}
    scf.for %step = %c0 to %steps step %c1 : i32 {
      %keys = tile.load %k[%step, %c0] stages 2 : memref<?x64xf16> -> !tile.shared<64x64xf16>
    }
    gpu.return
  }
}

// -----

!halves = !tile.regs<64x64xf16, rows>
gpu.module @kernels {
  gpu.func @share_without_a_barrier(%k: memref<?x64xf16>, %n: i32) kernel
      attributes {tile.warpgroups = 1} {
    %keys = tile.load %k[%n, %n] : memref<?x64xf16> -> !tile.shared<64x64xf16>
    %zeros = tile.zeros : !halves
    scf.for %step = %n to %n step %n : i32 {
      // expected-error @below {{must not be in a loop that loads nothing}}
      %shared = tile.share %zeros : !halves -> !tile.shared<64x64xf16>
    }
    gpu.return
  }
}

// -----

!ring = !tile.ring<2 x !tile.shared<64x64xf16>>
gpu.module @kernels {
  gpu.func @half_done(%k: memref<?x64xf16>) kernel attributes {tile.warpgroups = 1} {
    %ring = tile.ring : !ring
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %keys = tile.load %k[%c0, %c0] : memref<?x64xf16> -> !tile.shared<64x64xf16>
    scf.for %step = %c0 to %c1 step %c1 : i32 {
      // expected-error @below {{must not be in a program that still has a tile.load}}
      tile.fill %ring, %k[%step, %c0] : !ring, memref<?x64xf16>
    }
    gpu.return
  }
}
