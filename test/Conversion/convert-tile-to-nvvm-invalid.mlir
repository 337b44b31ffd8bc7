// The dialect can say more than a target takes.

// RUN: attn-opt %s --split-input-file --verify-diagnostics --convert-tile-to-nvvm=target=sm_89
// RUN: attn-opt %s --split-input-file --verify-diagnostics --convert-tile-to-nvvm=target=sm_90a

gpu.module @kernels {
  // expected-error @below {{must be allocated first}}
  gpu.func @not_allocated() kernel attributes {tile.warpgroups = 2} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{needs 1 to 4 warpgroups, not 5}}
  gpu.func @too_many_threads() kernel attributes {tile.warpgroups = 5, tile.shared_bytes = 0} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @columns_for_one_warpgroup() kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{gives a tile that has no layout on this target: '!tile.regs<128x8xf32, columns>'}}
    %0 = tile.zeros : !tile.regs<128x8xf32, columns>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @rows_for_one_warpgroup() kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{gives a tile that has no layout on this target}}
    %0 = tile.zeros : !tile.regs<64x64xf32, rows>
    gpu.return
  }
}

// -----

!tiles = !tile.ring<2 x !tile.shared<128x64xbf16>>
gpu.module @kernels {
  gpu.func @ring_without_a_place() kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{has no lowering in this form on this target}}
    %0 = tile.ring : !tiles
    gpu.return
  }
}

// -----

!memory = memref<?x64xbf16>
!shared = !tile.shared<128x64xbf16>
gpu.module @kernels {
  gpu.func @load_without_a_ring(%memory: !memory, %n: i32) kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{has no lowering in this form on this target}}
    %0 = tile.load %memory[%n, %n] : !memory -> !shared
    gpu.return
  }
}

// -----

!memory = memref<?x64xbf16>
!halves = !tile.regs<128x64xbf16, rows>
gpu.module @kernels {
  gpu.func @staged_without_a_ring(%x: !halves, %memory: !memory, %n: i32) kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{has no lowering in this form on this target}}
    tile.store staged %x, %memory[%n, %n] : !halves, !memory
    gpu.return
  }
}

// -----

!floats = !tile.regs<128x64xf32, rows>
gpu.module @kernels {
  gpu.func @select(%x: !floats, %y: !floats, %c: i1) kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{has no lowering in this form on this target}}
    %0 = arith.select %c, %x, %y : !floats
    gpu.return
  }
}

// -----

!halves = !tile.regs<128x64xbf16, rows>
gpu.module @kernels {
  gpu.func @share_without_a_ring(%x: !halves) kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{has no lowering in this form on this target}}
    %0 = tile.share %x : !halves -> !tile.shared<128x64xbf16>
    gpu.return
  }
}

// -----

!sums = memref<?x8192xf32, strided<[?, 2]>>
gpu.module @kernels {
  gpu.func @sums_with_gaps(%sums: !sums, %n: i32) kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{has no lowering in this form on this target}}
    %0 = tile.collect %sums[%n] : !sums -> !tile.regs<128x64xf32, rows>
    gpu.return
  }
}

// -----

!floats = !tile.regs<64x64xf32, columns>
gpu.module @kernels {
  gpu.func @sums_for_four_warpgroups(%x: !floats) kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{has no lowering in this form on this target}}
    %0 = tile.reduce add %x : !floats -> !tile.regs<64x32xf32, columns>
    gpu.return
  }
}

// -----

!column = !tile.regs<64x1xf32, rows>
gpu.module @kernels {
  gpu.func @add_one_column(%sums: memref<?x64xf32>, %n: i32) kernel
      attributes {tile.warpgroups = 1, tile.shared_bytes = 0} {
    %0 = tile.zeros : !column
    // expected-error @below {{has no lowering in this form on this target}}
    tile.accumulate %0, %sums[%n] : !column, memref<?x64xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @collect_one_column(%sums: memref<?x64xf32>, %n: i32) kernel
      attributes {tile.warpgroups = 1, tile.shared_bytes = 0} {
    // expected-error @below {{has no lowering in this form on this target}}
    %0 = tile.collect %sums[%n] : memref<?x64xf32> -> !tile.regs<64x1xf32, rows>
    gpu.return
  }
}

// -----

!halves = !tile.regs<64x16xbf16, rows>
!square = !tile.shared<16x16xbf16>
gpu.module @kernels {
  gpu.func @half_a_square() kernel
      attributes {tile.warpgroups = 1, tile.alike, tile.shared_bytes = 2064} {
    %ring = tile.ring slots 0 barriers 2048 : !tile.ring<1 x !square>
    %a = tile.zeros : !halves
    %b = tile.acquire %ring : !tile.ring<1 x !square>
    // expected-error @below {{has no lowering in this form on this target}}
    %0 = tile.matmul %a, %b : !halves, !square -> !tile.regs<64x8xf32, rows>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @relay_without_a_producer(%n: i32) kernel
      attributes {tile.warpgroups = 2, tile.shared_bytes = 0} {
    // expected-error @below {{has no lowering in this form on this target}}
    %0 = tile.relay %n
    gpu.return
  }
}
