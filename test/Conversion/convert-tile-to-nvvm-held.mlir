// Held columns of a left operand are read once, before the loop.

// RUN: attn-opt %s --tile-prefetch --tile-allocate --convert-tile-to-nvvm=target=sm_89 \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AMPERE --implicit-check-not=nvvm.ldmatrix
// RUN: attn-opt %s --tile-pipeline --tile-specialize-warps --tile-allocate \
// RUN:     --convert-tile-to-nvvm=target=sm_90a \
// RUN:   | FileCheck %s --check-prefixes=CHECK,HOPPER --implicit-check-not=nvvm.ldmatrix

// CHECK-COUNT-2:  nvvm.ldmatrix
// CHECK:          scf.for
// Three squares of b, and the last of a.
// AMPERE-COUNT-4:   nvvm.ldmatrix
// HOPPER-COUNT-2:   ptx.wgmma bf16{{.*}} : i32, i32, i32, i32]
// HOPPER:           ptx.wgmma bf16{{.*}} : i64]
!memory = memref<?x48xbf16>
!a = !tile.shared<64x48xbf16>
!b = !tile.shared<16x48xbf16>
!sums = !tile.regs<64x16xf32, rows>
gpu.module @kernels {
  gpu.func @kernel(%memory: !memory, %out: memref<?x16xf32>) kernel attributes {tile.warpgroups = 1} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c9 = arith.constant 9 : i32
    %a = tile.load %memory[%c0, %c0] : !memory -> !a
    %zeros = tile.zeros : !sums
    %all = scf.for %n = %c0 to %c9 step %c1 iter_args(%sums = %zeros) -> !sums : i32 {
      %b = tile.load %memory[%n, %c0] stages 2 : !memory -> !b
      %more = tile.matmul %a held 32, %b transposed, %sums : !a, !b, !sums -> !sums
      scf.yield %more : !sums
    }
    tile.store %all, %out[%c0, %c0] : !sums, memref<?x16xf32>
    gpu.return
  }
}
