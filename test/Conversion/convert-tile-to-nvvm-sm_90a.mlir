// RUN: attn-opt %s --convert-tile-to-nvvm=target=sm_90a --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=tile. --implicit-check-not="ptx.wgmma bf16"

!memory = memref<?x32xbf16>
!shared = !tile.shared<128x32xbf16>
!in = !tile.ring<2 x !shared>
!out = !tile.ring<1 x !shared>
!scores = !tile.regs<128x128xf32, rows>
!pair = !tile.ring<2 x !tile.shared<2x128xf32>>
!slots = !tile.ring<2 x !tile.shared<64x128xbf16>>
!stage = !tile.ring<1 x !tile.shared<128x128xf32>>
!wide = !tile.regs<64x128xf32, columns>
!halves = !tile.regs<128x32xbf16, rows>

module attributes {gpu.container_module} {
  // The launch gains the producer's warpgroup, shared memory and a map for each
  // shape of copy: the whole tile in, and a warp's 16 rows out.
  // CHECK-LABEL: func.func @host(
  // CHECK-DAG:  %[[IN:.*]] = ptx.tensor_map %arg0 box [128, 64]
  // CHECK-DAG:  %[[OUT:.*]] = ptx.tensor_map %arg0 box [16, 64]
  // CHECK:      threads in (%c384, %c1, %c1) dynamic_shared_memory_size %c492{{[0-9][0-9]}}_i32
  // CHECK-SAME: %[[IN]] : !llvm.ptr, %[[OUT]] : !llvm.ptr)
  func.func @host(%memory: !memory, %n: i32) {
    %c1 = arith.constant 1 : index
    %c256 = arith.constant 256 : index
    gpu.launch_func @kernels::@kernel blocks in (%c1, %c1, %c1) threads in (%c256, %c1, %c1)
        args(%memory : !memory, %n : i32)
    return
  }

  gpu.module @kernels {
    // CHECK-LABEL: gpu.func @kernel(
    // CHECK-SAME: nvvm.minctasm = 1 : i32, nvvm.reqntid = array<i32: 384, 1, 1>, ptx.tensor_maps = 2
    gpu.func @kernel(%memory: !memory, %n: i32) kernel
        attributes {tile.warpgroups = 2, tile.shared_bytes = 49200} {
      // A slot is full after one arrival, and empty after one from each of 8 warps.
      // CHECK:      nvvm.mbarrier.init %{{.*}}, %c1_i32
      // CHECK:      nvvm.mbarrier.init %{{.*}}, %c8_i32
      // CHECK:      nvvm.fence.mbarrier.init
      // CHECK:      nvvm.barrier0
      %in = tile.ring slots 0 barriers 49152 : !in
      %out = tile.ring slots 32768 barriers 49184 : !out
      tile.roles producer {
        // One thread copies. It expects the whole panel, though half is padding.
        // CHECK:    nvvm.setmaxregister decrease 24
        // CHECK:    nvvm.elect.sync
        // CHECK:    nvvm.mbarrier.try_wait.parity
        // CHECK:    nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c16384_i32
        // CHECK:    nvvm.cp.async.bulk.tensor.shared.cluster.global
        tile.fill %in, %memory[%n, %n] : !in, !memory
      } consumers {
        // CHECK:    nvvm.setmaxregister increase 240
        // CHECK:    nvvm.mbarrier.try_wait.parity
        %a = tile.acquire %in : !in

        // 32 channels are two instructions, of which the first overwrites.
        // CHECK:    nvvm.barrier id = %{{.*}} number_of_threads = %c256_i32
        // CHECK:    ptx.wgmma_fence
        // CHECK:    %[[FIRST:.*]]:64 = ptx.wgmma bf16{{ ?}}[%{{.*}} : i64], %{{[0-9]+}}, [] ->
        // CHECK:    ptx.wgmma bf16{{ ?}}[%{{.*}} : i64], %{{[0-9]+}}, [%[[FIRST]]#0,
        // CHECK:    nvvm.wgmma.commit.group.sync.aligned
        tile.take_turn
        %first = tile.start %a, %a transposed : !shared, !shared -> !tile.pending<!scores>

        // CHECK-COUNT-2: ptx.wgmma bf16{{ ?}}[{{.*}} : i32, i32, i32, i32]
        // CHECK:    nvvm.barrier.arrive
        %zeros = tile.zeros : !halves
        %second = tile.start %zeros, %a transposed : !halves, !shared -> !tile.pending<!scores>
        tile.pass_turn

        // A wait leaves later products in flight.
        // CHECK:    ptx.wgmma_wait 1,
        // CHECK:    ptx.wgmma_wait 0,
        // CHECK:    ptx.arrive_if
        %x = tile.wait %first : !tile.pending<!scores>
        %y = tile.wait %second : !tile.pending<!scores>
        tile.release %a : !shared

        // The slot is written once its last copy has left, and fenced before the next.
        // CHECK:    nvvm.cp.async.bulk.wait_group 0 {read}
        // CHECK-COUNT-2: nvvm.stmatrix
        // CHECK:    nvvm.fence.proxy
        // CHECK:    nvvm.cp.async.bulk.tensor.global.shared.cta
        // CHECK:    nvvm.cp.async.bulk.commit.group
        // CHECK:    nvvm.cp.async.bulk.wait_group 0 {read}
        tile.store %zeros, %memory[%n, %n] through %out : !out : !halves, !memory
      }
      gpu.return
    }

    // A tile of f32 needs no tensor map.
    // CHECK-LABEL: gpu.func @backward(
    // CHECK-NOT:   ptx.tensor_maps
    gpu.func @backward(%statistics: memref<?x2x128xf32>, %sums: memref<?x16384xf32>, %n: i32) kernel
        attributes {tile.warpgroups = 2, tile.shared_bytes = 100432} {
      %slots = tile.ring slots 0 barriers 100352 : !slots
      %stage = tile.ring slots 32768 barriers 100384 : !stage
      %pair = tile.ring slots 98304 barriers 100400 : !pair
      // CHECK:      nvvm.mbarrier.init %{{.*}}, %c256_i32
      tile.roles producer {
        // CHECK:    nvvm.mbarrier.arrive.expect_tx %{{.*}}, %c1024_i32
        // CHECK:    ptx.bulk_copy {{.*}} bytes 1024
        tile.fill %pair, %statistics[%n, %n, %n] : !pair, memref<?x2x128xf32>
      } consumers {
        // Each warpgroup has 64 of the columns, and a thread 8 pairs of those.
        // CHECK-COUNT-16: llvm.load {{.*}} vector<2xf32>
        // CHECK-NOT:      llvm.load {{.*}} !llvm.ptr<3>
        %rows = tile.acquire %pair : !pair
        %x = tile.map %rows : (!tile.shared<2x128xf32>) -> !wide {
        ^bb0(%row: i32, %column: i32, %above: f32, %below: f32):
          %sum = arith.addf %above, %below : f32
          tile.yield %sum : f32
        }

        // Products read the slot only after a fence, and a barrier of the consumers alone.
        // CHECK-COUNT-4: nvvm.stmatrix
        // CHECK-NEXT:    nvvm.fence.proxy
        // CHECK-NEXT:    nvvm.barrier id = %{{.*}} number_of_threads = %c256_i32
        %halves = tile.convert %x : !wide -> !tile.regs<64x128xbf16, columns>
        %a = tile.share %halves through %slots : !slots
            : !tile.regs<64x128xbf16, columns> -> !tile.shared<64x128xbf16>

        // CHECK-COUNT-4: ptx.wgmma bf16{{ ?}}[%{{.*}} : i64] transposed,
        %started = tile.start %a transposed, %a
            : !tile.shared<64x128xbf16>, !tile.shared<64x128xbf16> -> !tile.pending<!scores>
        %product = tile.wait %started : !tile.pending<!scores>

        // Each warp stages its own 8 KiB, and one lane adds them with one copy.
        // CHECK:    nvvm.cp.async.bulk.wait_group 0 {read}
        // CHECK-COUNT-16: llvm.store {{.*}} vector<4xf32>, !llvm.ptr<3>
        // CHECK:    nvvm.fence.proxy
        // CHECK:    nvvm.elect.sync
        // CHECK:    ptx.bulk_add {{.*}} bytes 8192
        // CHECK:    nvvm.cp.async.bulk.commit.group
        tile.accumulate %product, %sums[%n] through %stage : !stage : !scores, memref<?x16384xf32>

        // Each lane has read that tile itself, and releases it.
        // CHECK:      nvvm.fence.proxy
        // CHECK-NEXT: ptx.arrive_if %true
        tile.release %rows : !tile.shared<2x128xf32>
      }
      gpu.return
    }
  }
}
