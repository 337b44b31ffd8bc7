// RUN: attn-opt %s --convert-tile-to-nvvm=target=sm_89 --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=tile. --implicit-check-not=mbarrier \
// RUN:       --implicit-check-not=tensor_map --implicit-check-not=nvvm.barrier \
// RUN:       --implicit-check-not=nvvm.cp.async --implicit-check-not=nvvm.ldmatrix \
// RUN:       --implicit-check-not=nvvm.mma.sync

!memory = memref<?x16xbf16>
!shared = !tile.shared<32x16xbf16>
!ring = !tile.ring<2 x !shared>
!scores = !tile.regs<128x32xf32, rows>
!pair = !tile.ring<1 x !tile.shared<2x16xf32>>
!strip = !tile.ring<1 x !tile.shared<64x16xbf16>>
!square = !tile.ring<1 x !tile.shared<64x64xbf16>>
!narrow = !tile.regs<64x16xf32, rows>
!column = !tile.regs<128x1xf32, rows>

module attributes {gpu.container_module} {
  // CHECK-LABEL: func.func @host(
  // CHECK: threads in (%c128, %c1, %c1) dynamic_shared_memory_size %c8224_i32
  func.func @host(%memory: !memory, %maxima: memref<?xf32>, %n: i32) {
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    gpu.launch_func @kernels::@kernel blocks in (%c1, %c1, %c1) threads in (%c128, %c1, %c1)
        args(%memory : !memory, %maxima : memref<?xf32>, %n : i32)
    return
  }

  gpu.module @kernels {
    // CHECK-LABEL: gpu.func @kernel(
    // CHECK-SAME: nvvm.reqntid = array<i32: 128, 1, 1>
    gpu.func @kernel(%memory: !memory, %maxima: memref<?xf32>, %n: i32) kernel
        attributes {tile.warpgroups = 1, tile.shared_bytes = 8224} {
      %ring = tile.ring slots 0 barriers 8192 : !ring

      // 128 threads could copy 64 rows this narrow at once.
      // CHECK:      arith.cmpi slt, %{{.*}}, %c32_i32
      // CHECK:      nvvm.cp.async.shared.global %{{.*}}, 16, cache = cg, %
      // CHECK-NOT:  nvvm.cp.async.shared.global
      // CHECK:      nvvm.cp.async.commit.group
      tile.fill %ring, %memory[%n, %n] : !ring, !memory

      // CHECK:      nvvm.cp.async.wait.group 1
      // CHECK-NEXT: nvvm.barrier0
      %b = tile.acquire %ring leaving 1 : !ring

      // A warp has two bands of 16 rows, and reads each square of B once for both.
      // CHECK:         nvvm.ldmatrix {{.*}}#nvvm.mma_layout<row>
      // CHECK-COUNT-4: nvvm.mma.sync {{.*}}m = 16, n = 8, k = 16
      // CHECK:         nvvm.ldmatrix
      // CHECK-COUNT-4: nvvm.mma.sync
      %a = tile.zeros : !tile.regs<128x16xbf16, rows>
      %scores = tile.matmul %a, %b transposed : !tile.regs<128x16xbf16, rows>, !shared -> !scores
      tile.release %b : !shared

      // Each of a thread's four rows takes two exchanges, and one lane in four adds it.
      // CHECK-COUNT-8: nvvm.shfl.sync bfly {{.*}} f32
      // CHECK:         %[[FIRST:.*]] = arith.cmpi eq
      // CHECK-NEXT:    scf.if %[[FIRST]]
      // CHECK-COUNT-4:   memref.atomic_rmw
      %max = tile.reduce max %scores : !scores -> !column
      tile.map %max : (!column) -> () {
      ^bb0(%row: i32, %column: i32, %x: f32):
        %at = arith.index_cast %row : i32 to index
        %old = memref.atomic_rmw addf %x, %maxima[%at] : (f32, memref<?xf32>) -> f32
      }

      // No copy outlives the block.
      // CHECK:      nvvm.cp.async.wait.group 0
      // CHECK-NEXT: gpu.return
      gpu.return
    }

    // CHECK-LABEL: gpu.func @backward(
    gpu.func @backward(%statistics: memref<?x2x16xf32>, %sums: memref<?x1024xf32>, %n: i32) kernel
        attributes {tile.warpgroups = 1, tile.shared_bytes = 16560} {
      %strip = tile.ring slots 0 barriers 16512 : !strip
      %square = tile.ring slots 8192 barriers 16528 : !square
      %pair = tile.ring slots 16384 barriers 16544 : !pair

      // A tile of f32 is one copy for each of the first threads.
      // CHECK:      scf.if
      // CHECK:        nvvm.cp.async.shared.global
      // CHECK:      nvvm.cp.async.commit.group
      tile.fill %pair, %statistics[%n, %n, %n] : !pair, memref<?x2x16xf32>

      // An acquisition without `leaving` shares the barrier of the one before it.
      // CHECK:      nvvm.cp.async.wait.group 0
      // CHECK-NEXT: nvvm.barrier0
      %rows = tile.acquire %pair leaving 0 : !pair
      %a = tile.acquire %square : !square

      // A thread reads two pairs of columns from each row, once for both rows of its own.
      // CHECK-COUNT-4: llvm.load {{.*}} vector<2xf32>
      // CHECK-NOT:     llvm.load {{.*}} !llvm.ptr<3>
      %x = tile.map %rows : (!tile.shared<2x16xf32>) -> !narrow {
      ^bb0(%row: i32, %column: i32, %above: f32, %below: f32):
        %sum = arith.addf %above, %below : f32
        tile.yield %sum : f32
      }

      // The barrier has a basic block of its own, so that ptxas puts off no product past it.
      // CHECK-COUNT-4: llvm.store {{.*}} : i32, !llvm.ptr<3>
      // CHECK:         scf.while
      // CHECK-NEXT:      nvvm.barrier0
      %halves = tile.convert %x : !narrow -> !tile.regs<64x16xbf16, rows>
      %b = tile.share %halves through %strip : !strip
          : !tile.regs<64x16xbf16, rows> -> !tile.shared<64x16xbf16>

      // A transposed A is read by columns, as a B is.
      // CHECK-COUNT-2: nvvm.ldmatrix {{.*}}#nvvm.mma_layout<col>
      // CHECK-COUNT-2: nvvm.mma.sync
      // CHECK-COUNT-12: nvvm.{{ldmatrix.*<col>|mma.sync}}
      %product = tile.matmul %a transposed, %b
          : !tile.shared<64x64xbf16>, !tile.shared<64x16xbf16> -> !narrow
      tile.accumulate %product, %sums[%n] : !narrow, memref<?x1024xf32>

      // CHECK:      nvvm.barrier0
      // CHECK-NEXT: nvvm.cp.async.wait.group 0
      tile.barrier
      gpu.return
    }
  }
}
