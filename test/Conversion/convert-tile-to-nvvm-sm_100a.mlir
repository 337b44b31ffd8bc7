// RUN: attn-opt %s --split-input-file --verify-diagnostics \
// RUN:     --convert-tile-to-nvvm=target=sm_100a --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=tile. --implicit-check-not=nvvm.tcgen05.

!memory = memref<?x16xbf16>
!shared = !tile.shared<16x16xbf16>
!in = !tile.ring<1 x !shared>
!left = !tile.ring<1 x !tile.tmem<128x16xbf16>>
!sums = !tile.ring<1 x !tile.tmem<128x16xf32>>
!halves = !tile.regs<128x16xbf16, rows>
!floats = !tile.regs<128x16xf32, rows>
!column = !tile.regs<128x1xf32, rows>

gpu.module @kernels {
  // CHECK-LABEL: gpu.func @kernel(
  // CHECK-SAME: nvvm.minctasm = 2 : i32, nvvm.reqntid = array<i32: 256, 1, 1>
  gpu.func @kernel(%memory: !memory, %n: i32, %keep: i1) kernel
      attributes {tile.warpgroups = 1, tile.shared_bytes = 2096} {
    // The last cell is the 48th, and an allocation is a power of two.
    // CHECK:      nvvm.tcgen05.alloc %{{.*}}, %c64_i32
    // CHECK-NEXT: nvvm.tcgen05.relinquish_alloc_permit
    // CHECK:      nvvm.tcgen05.fence <before>
    // CHECK:      nvvm.barrier0
    // CHECK-NEXT: nvvm.tcgen05.fence <after>
    %in = tile.ring slots 0 barriers 2048 : !in
    %left = tile.ring slots 0 barriers 2064 : !left
    %sums = tile.ring slots 32 barriers 2080 : !sums
    tile.roles producer {
      // CHECK:    nvvm.cp.async.bulk.tensor.shared.cluster.global
      tile.fill %in, %memory[%n, %n] : !in, !memory
    } issuers {
      %b = tile.acquire %in : !in
      // It waits for a free result and a full operand, and commits to the other
      // barrier of each.
      // CHECK:    nvvm.tcgen05.fence <after>
      // CHECK:    nvvm.tcgen05.fence <after>
      // CHECK:    nvvm.elect.sync
      // CHECK:    nvvm.tcgen05.mma {{.*}}, %arg2 {{.*}} : (!llvm.ptr<6>, !llvm.ptr<6>, i64, i32, i1)
      // CHECK-COUNT-2: nvvm.tcgen05.commit
      tile.issue [%left], %b into %sums keep %keep : [!left], !shared, !sums
      // CHECK:    nvvm.tcgen05.commit
      tile.release %b : !shared
      // It stays until its commits have landed.
      // CHECK:    nvvm.tcgen05.commit
      // CHECK:    nvvm.mbarrier.try_wait.parity
    } consumers {
      // One instruction for each of a warp's two bands.
      // CHECK:    nvvm.tcgen05.fence <after>
      // CHECK-COUNT-2: nvvm.tcgen05.st {{.*}}shape_16x128b{{.*}} : vector<4xi32>
      // CHECK-NEXT: nvvm.tcgen05.wait <store>
      // CHECK-NEXT: nvvm.tcgen05.fence <before>
      // CHECK:    ptx.arrive_if
      %p = tile.zeros : !halves
      tile.put %left, %p : !left, !halves

      // CHECK:    nvvm.tcgen05.fence <after>
      // CHECK-COUNT-2: nvvm.tcgen05.ld {{.*}}shape_16x256b{{.*}} : vector<8xi32>
      // CHECK-NEXT: nvvm.tcgen05.wait <load>
      // CHECK:    nvvm.tcgen05.fence <before>
      // CHECK:    ptx.arrive_if
      %x = tile.fetch %sums : !sums -> !floats

      // Only a warp with a factor that is not 1 touches the sums.
      // CHECK:    nvvm.tcgen05.fence <after>
      // CHECK-NEXT: %[[ANY:.*]] = nvvm.vote.sync any
      // CHECK-NEXT: scf.if %[[ANY]]
      // CHECK-COUNT-2: nvvm.tcgen05.ld
      // CHECK:      nvvm.tcgen05.wait <load>
      // CHECK-COUNT-2: nvvm.tcgen05.st {{.*}}shape_16x256b
      // CHECK-NEXT: nvvm.tcgen05.wait <store>
      // CHECK-NEXT: }
      // CHECK-NEXT: nvvm.tcgen05.fence <before>
      %factors = tile.reduce max %x : !floats -> !column
      tile.rescale %sums, %factors : !sums, !column

      // CHECK:    nvvm.tcgen05.fence <before>
      // CHECK:    ptx.arrive_if
      // CHECK:    nvvm.mbarrier.try_wait.parity
      // CHECK-NEXT: nvvm.tcgen05.fence <after>
      // CHECK:    nvvm.tcgen05.dealloc %{{.*}}, %c64_i32
    }
    gpu.return
  }
}

// -----

!in = !tile.ring<1 x !tile.shared<16x16xbf16>>
gpu.module @kernels {
  gpu.func @consumers_hold_no_shared_tile() kernel
      attributes {tile.warpgroups = 1, tile.shared_bytes = 2064} {
    %in = tile.ring slots 0 barriers 2048 : !in
    tile.roles producer {
    } consumers {
      // expected-error @below {{has no lowering in this form on this target}}
      %b = tile.acquire %in : !in
    }
    gpu.return
  }
}
