// RUN: attn-opt %s --split-input-file --verify-diagnostics --tile-allocate=capacity=65536 | FileCheck %s

gpu.module @kernels {
  // Tiles come first, then scalars, then every ring's barriers. 72 columns take
  // two panels, so a slot of the last ring is 2 * 64 * 128 bytes.
  // CHECK-LABEL: @three_rings(
  // CHECK-SAME: tile.shared_bytes = 49264
  // CHECK-NEXT: tile.ring slots 49152 barriers 49232 : !tile.ring<2 x i32>
  // CHECK-NEXT: tile.ring slots 0 barriers 49168 :
  // CHECK-NEXT: tile.ring slots 16384 barriers 49200 :
  gpu.func @three_rings() kernel attributes {tile.warpgroups = 2} {
    %numbers = tile.ring : !tile.ring<2 x i32>
    %narrow = tile.ring : !tile.ring<2 x !tile.shared<64x64xf16>>
    %wide = tile.ring : !tile.ring<2 x !tile.shared<64x72xf16>>
    gpu.return
  }

  // The swizzle needs a ring to start at a multiple of 1024 bytes.
  // CHECK-LABEL: @alignment(
  // CHECK-NEXT: tile.ring slots 0
  // CHECK-NEXT: tile.ring slots 1024
  gpu.func @alignment() kernel attributes {tile.warpgroups = 2} {
    %row = tile.ring : !tile.ring<1 x !tile.shared<1x64xf16>>
    %next = tile.ring : !tile.ring<1 x !tile.shared<64x64xf16>>
    gpu.return
  }

  // A tile of f32 has no panels, so it comes after those that do, and is aligned to
  // 128 bytes.
  // CHECK-LABEL: @floats(
  // CHECK-NEXT: tile.ring slots 8192
  // CHECK-NEXT: tile.ring slots 8320
  // CHECK-NEXT: tile.ring slots 0
  gpu.func @floats() kernel attributes {tile.warpgroups = 2} {
    %short = tile.ring : !tile.ring<1 x !tile.shared<1x16xf32>>
    %next = tile.ring : !tile.ring<2 x !tile.shared<2x64xf32>>
    %panel = tile.ring : !tile.ring<1 x !tile.shared<64x64xf16>>
    gpu.return
  }

  // Tensor memory counts in cells, of which two weights take one, and overlaid slots
  // count once. Only the barriers are in shared memory.
  // CHECK-LABEL: @tensor_memory(
  // CHECK-SAME: tile.shared_bytes = 96
  // CHECK-NEXT: tile.ring slots 0 barriers 0
  // CHECK-NEXT: tile.ring overlaid slots 128 barriers 32
  // CHECK-NEXT: tile.ring slots 256 barriers 64
  gpu.func @tensor_memory() kernel attributes {tile.warpgroups = 2} {
    %weights = tile.ring : !tile.ring<2 x !tile.tmem<128x128xbf16>>
    %scores = tile.ring overlaid : !tile.ring<2 x !tile.tmem<128x128xf32>>
    %output = tile.ring : !tile.ring<2 x !tile.tmem<128x128xf32>>
    gpu.return
  }

  // CHECK-LABEL: @not_a_tile_program() kernel {
  gpu.func @not_a_tile_program() kernel {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{needs 65568 bytes of shared memory, but a block has 65536}}
  gpu.func @no_room_for_barriers() kernel attributes {tile.warpgroups = 2} {
    %full = tile.ring : !tile.ring<2 x !tile.shared<128x128xf16>>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{needs 528 cells in each row of tensor memory, which has 512}}
  gpu.func @no_room_for_scores() kernel attributes {tile.warpgroups = 2} {
    %output = tile.ring : !tile.ring<2 x !tile.tmem<128x256xf32>>
    %scores = tile.ring overlaid : !tile.ring<2 x !tile.tmem<128x16xf32>>
    gpu.return
  }
}
