// RUN: attn-opt %s --split-input-file --verify-diagnostics --tile-pipeline \
// RUN:   | FileCheck %s --implicit-check-not=tile.load --implicit-check-not=tile.matmul \
// RUN:       --implicit-check-not=tile.items --implicit-check-not=tile.start

!memory = memref<?x128xf16>
!shared = !tile.shared<128x128xf16>
!floats = !tile.regs<128x128xf32, rows>
!halves = !tile.regs<128x128xf16, rows>

gpu.module @kernels {
  // A ring is as deep as its load has stages, and a tile is released after its
  // last product.
  // CHECK-LABEL: @straight(
  // CHECK-NEXT: %[[IN:.*]] = tile.ring : !tile.ring<3 x !tile.shared<128x128xf16>>
  // CHECK-NEXT: %[[OUT:.*]] = tile.ring : !tile.ring<1 x !tile.shared<128x128xf16>>
  // CHECK-NEXT: tile.fill %[[IN]], %arg0[%arg1, %arg1]
  // CHECK-NEXT: %[[A:.*]] = tile.acquire %[[IN]]
  // CHECK-NEXT: tile.start %[[A]], %[[A]] transposed
  // CHECK-NEXT: tile.wait
  // CHECK-NEXT: tile.start %[[A]], %[[A]], %
  // CHECK-NEXT: tile.wait
  // CHECK-NEXT: tile.release %[[A]]
  // CHECK:      tile.store %{{.*}} through %[[OUT]]
  gpu.func @straight(%memory: !memory, %n: i32) kernel attributes {tile.warpgroups = 2} {
    %a = tile.load %memory[%n, %n] stages 3 : !memory -> !shared
    %once = tile.matmul %a, %a transposed : !shared, !shared -> !floats
    %twice = tile.matmul %a, %a, %once : !shared, !shared, !floats -> !floats
    %out = tile.convert %twice : !floats -> !halves
    tile.store staged %out, %memory[%n, %n] : !halves, !memory
    gpu.return
  }

  // CHECK-LABEL: @rotated(
  // CHECK:      %[[Q:.*]] = tile.acquire
  //             The first step's scores come before the loop.
  // CHECK:      tile.start %[[Q]], %{{.*}} transposed
  // CHECK:      scf.for %{{.*}} = %c1_i32
  // CHECK:        %[[SCORES:.*]] = tile.start %[[Q]], %{{.*}} transposed
  // CHECK:        %[[SUM:.*]] = tile.start
  // CHECK-NEXT:   tile.wait %[[SCORES]]
  // CHECK-NEXT:   tile.release
  //               The map runs under the second product. The conversion waits for it.
  // CHECK-NEXT:   tile.map
  // CHECK:        tile.wait %[[SUM]]
  // CHECK-NEXT:   tile.release
  // CHECK-NEXT:   tile.convert
  // CHECK:      tile.release %[[Q]]
  // CHECK:      tile.start
  gpu.func @rotated(%memory: !memory, %length: i32) kernel attributes {tile.warpgroups = 2} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %steps = arith.maxsi %length, %c1 : i32
    %q = tile.load %memory[%c0, %c0] : !memory -> !shared
    %zeros = tile.zeros : !floats
    %out = scf.for %step = %c0 to %steps step %c1 iter_args(%sum = %zeros) -> !floats : i32 {
      %k = tile.load %memory[%step, %c0] stages 2 : !memory -> !shared
      %scores = tile.matmul %q, %k transposed : !shared, !shared -> !floats
      %weights = tile.map %scores : (!floats) -> !floats {
      ^bb0(%i: i32, %j: i32, %score: f32):
        %weight = math.exp2 %score : f32
        tile.yield %weight : f32
      }
      %p = tile.convert %weights : !floats -> !halves
      %v = tile.load %memory[%step, %c0] stages 2 : !memory -> !shared
      %next = tile.matmul %p, %v, %sum : !halves, !shared, !floats -> !floats
      scf.yield %next : !floats
    }
    gpu.return
  }

  // Nothing shows that this loop runs, so no step is taken out of it.
  // CHECK-LABEL: @may_not_run(
  // CHECK:      scf.for %{{.*}} = %c0_i32
  // CHECK-NEXT:   tile.start
  // CHECK-NEXT:   tile.wait
  // CHECK-NEXT:   tile.convert
  // CHECK-NEXT:   tile.start
  // CHECK-NEXT:   tile.wait
  gpu.func @may_not_run(%memory: !memory, %steps: i32) kernel attributes {tile.warpgroups = 2} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %a = tile.load %memory[%c0, %c0] : !memory -> !shared
    %zeros = tile.zeros : !floats
    %out = scf.for %step = %c0 to %steps step %c1 iter_args(%sum = %zeros) -> !floats : i32 {
      %scores = tile.matmul %a, %a : !shared, !shared -> !floats
      %p = tile.convert %scores : !floats -> !halves
      %next = tile.matmul %p, %a, %sum : !halves, !shared, !floats -> !floats
      scf.yield %next : !floats
    }
    gpu.return
  }

  // A loop that shares is not rotated. Its products are awaited at their first use, or
  // at the end of the step, and the tiles that they read are released only then.
  // CHECK-LABEL: @sharing(
  // CHECK-DAG:  %[[SLOTS:.*]] = tile.ring : !tile.ring<2 x !tile.shared<128x128xf16>>
  // CHECK-DAG:  %[[STAGE:.*]] = tile.ring : !tile.ring<1 x !tile.shared<128x128xf32>>
  // CHECK:      scf.for %{{.*}} = %c0_i32
  // CHECK:        %[[Q:.*]] = tile.acquire
  // CHECK:        %[[SHARED:.*]] = tile.share %{{.*}} through %[[SLOTS]]
  // CHECK-NEXT:   %[[PART:.*]] = tile.start %[[SHARED]] transposed, %[[Q]]
  // CHECK-NEXT:   %[[SUM:.*]] = tile.start %{{.*}}, %[[Q]], %
  // CHECK-NEXT:   tile.wait %[[PART]]
  // CHECK-NEXT:   tile.accumulate %{{[0-9]+}}, {{.*}} through %[[STAGE]]
  // CHECK-NEXT:   tile.wait %[[SUM]]
  // CHECK-NEXT:   tile.release %[[Q]]
  // CHECK-NEXT:   scf.yield
  gpu.func @sharing(%memory: !memory, %sums: memref<?x16384xf32>) kernel
      attributes {tile.warpgroups = 2} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %zeros = tile.zeros : !floats
    %out = scf.for %step = %c0 to %c8 step %c1 iter_args(%sum = %zeros) -> !floats : i32 {
      %q = tile.load %memory[%step, %c0] stages 3 : !memory -> !shared
      %p = tile.zeros : !halves
      %shared = tile.share %p : !halves -> !shared
      %part = tile.matmul %shared transposed, %q : !shared, !shared -> !floats
      %next = tile.matmul %p, %q, %sum : !halves, !shared, !floats -> !floats
      tile.accumulate staged %part, %sums[%step] : !floats, memref<?x16384xf32>
      scf.yield %next : !floats
    }
    gpu.return
  }

  // An item's last product and its store run beside the next item's first product.
  // CHECK-LABEL: @across_items(
  // CHECK:      gpu.block_id x
  // CHECK:      tile.start %{{.*}} transposed
  // CHECK:      scf.while
  // CHECK:        scf.for
  // CHECK-COUNT-2:  tile.start
  // CHECK:        gpu.grid_dim x
  // CHECK-NOT:    memref.atomic_rmw
  // CHECK:      } do {
  // CHECK:        %[[FIRST:.*]] = tile.start %{{.*}} transposed
  // CHECK:        %[[LAST:.*]] = tile.start
  // CHECK:        tile.wait %[[FIRST]]
  // CHECK:        tile.wait %[[LAST]]
  // CHECK:        tile.store
  // CHECK:        scf.yield
  // CHECK:      tile.start
  // CHECK:      tile.store
  gpu.func @across_items(%memory: !memory, %count: i32) kernel attributes {tile.warpgroups = 2} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    tile.items %count {
    ^bb0(%item: i32):
      %zeros = tile.zeros : !floats
      %total = scf.for %step = %c0 to %c8 step %c1 iter_args(%sum = %zeros) -> !floats : i32 {
        %k = tile.load %memory[%step, %item] stages 2 : !memory -> !shared
        %scores = tile.matmul %k, %k transposed : !shared, !shared -> !floats
        %p = tile.convert %scores : !floats -> !halves
        %v = tile.load %memory[%step, %item] stages 2 : !memory -> !shared
        %next = tile.matmul %p, %v, %sum : !halves, !shared, !floats -> !floats
        scf.yield %next : !floats
      }
      %out = tile.convert %total : !floats -> !halves
      tile.store %out, %memory[%item, %c0] : !halves, !memory
    }
    gpu.return
  }

  // The grid takes the first items, and the counter numbers those after them.
  // CHECK-LABEL: @claimed_items(
  // CHECK: scf.while
  // CHECK:   tile.store
  // CHECK:   %[[BLOCKS:.*]] = arith.index_cast %{{.*}} : index to i32
  // CHECK:   %[[CLAIMED:.*]] = memref.atomic_rmw addi %{{.*}}, %arg2[]
  // CHECK:   %[[BOUNDED:.*]] = arith.andi %[[CLAIMED]], %c1073741823_i32
  // CHECK:   %[[NEXT:.*]] = arith.addi %[[BLOCKS]], %[[BOUNDED]]
  // CHECK:   arith.cmpi slt, %[[NEXT]], %arg1
  gpu.func @claimed_items(%memory: !memory, %count: i32, %counter: memref<i32>) kernel
      attributes {tile.warpgroups = 2} {
    tile.items %count claim %counter : memref<i32> {
    ^bb0(%item: i32):
      %zeros = tile.zeros : !halves
      tile.store %zeros, %memory[%item, %item] : !halves, !memory
    }
    gpu.return
  }
}

// -----

!shared = !tile.shared<128x128xf16>
gpu.module @kernels {
  gpu.func @escapes(%memory: memref<?x128xf16>, %n: i32, %c: i1) kernel
      attributes {tile.warpgroups = 2} {
    %a = tile.load %memory[%n, %n] : memref<?x128xf16> -> !shared
    // expected-error @below {{uses a loaded tile, which only tile.matmul and tile.map may}}
    %either = arith.select %c, %a, %a : !shared
    gpu.return
  }
}

// -----

!shared = !tile.shared<128x128xf16>
gpu.module @kernels {
  gpu.func @two_blocks(%memory: memref<?x128xf16>, %n: i32) kernel
      attributes {tile.warpgroups = 2} {
    // expected-error @below {{must be used in its own block}}
    %a = tile.load %memory[%n, %n] : memref<?x128xf16> -> !shared
    cf.br ^next
  ^next:
    %square = tile.matmul %a, %a : !shared, !shared -> !tile.regs<128x128xf32, rows>
    gpu.return
  }
}

// -----

!shared = !tile.shared<128x128xf16>
!halves = !tile.regs<128x128xf16, rows>
gpu.module @kernels {
  gpu.func @share_outlives_its_slot(%c: i1) kernel attributes {tile.warpgroups = 2} {
    %zeros = tile.zeros : !halves
    // expected-error @below {{must be used by products of its own block}}
    %a = tile.share %zeros : !halves -> !shared
    scf.if %c {
      %square = tile.matmul %a, %a : !shared, !shared -> !tile.regs<128x128xf32, rows>
    }
    gpu.return
  }
}
