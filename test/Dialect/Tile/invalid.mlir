// The rules of the tile dialect.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a tile has two positive sizes, and holds bf16, f16, f32 or i32}}
func.func private @three_sizes(!tile.shared<2x128x64xbf16>)

// -----

// expected-error @below {{a tile has two positive sizes, and holds bf16, f16, f32 or i32}}
func.func private @no_rows(!tile.shared<0x64xbf16>)

// -----

// expected-error @below {{a tile has two positive sizes, and holds bf16, f16, f32 or i32}}
func.func private @integers(!tile.regs<128x64xi64, rows>)

// -----

// expected-error @below {{a ring holds 1 to 8 tiles in memory or i32s, not 0 of 'i32'}}
func.func private @no_slots(!tile.ring<0 x i32>)

// -----

// expected-error @below {{a ring holds 1 to 8 tiles in memory or i32s, not 2 of 'f32'}}
func.func private @ring_of_floats(!tile.ring<2 x f32>)

// -----

func.func @item_type(%count: i32) {
  // expected-error @below {{must have a body that takes the item, as an i32}}
  tile.items %count {
  ^bb0(%item: index):
  }
  return
}

// -----

!memory = memref<?x64xbf16>
!shared = !tile.shared<128x64xbf16>
func.func @missing_index(%memory: !memory, %n: i32) {
  // expected-error @below {{needs a memref of rank 2 or more and an index for each axis, but has 1 for 'memref<?x64xbf16>'}}
  %0 = tile.load %memory[%n] : !memory -> !shared
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
func.func @vector(%vector: memref<?xbf16>, %n: i32) {
  // expected-error @below {{needs a memref of rank 2 or more}}
  %0 = tile.load %vector[%n] : memref<?xbf16> -> !shared
  return
}

// -----

!memory = memref<?x64xbf16>
!shared = !tile.shared<128x64xbf16>
func.func @no_stages(%memory: !memory, %n: i32) {
  // expected-error @below {{attribute 'stages' failed to satisfy constraint}}
  %0 = tile.load %memory[%n, %n] stages 0 : !memory -> !shared
  return
}

// -----

!memory = memref<?x64xbf16>
!floats = !tile.regs<128x64xf32, rows>
func.func @store_converts(%x: !floats, %memory: !memory, %n: i32) {
  // expected-error @below {{cannot copy between '!tile.regs<128x64xf32, rows>' and 'memref<?x64xbf16>'}}
  tile.store %x, %memory[%n, %n] : !floats, !memory
  return
}

// -----

!memory = memref<?x64xbf16>
!halves = !tile.regs<128x64xbf16, rows>
!numbers = !tile.ring<2 x i32>
func.func @store_through_scalars(%x: !halves, %memory: !memory, %n: i32, %ring: !numbers) {
  // expected-error @below {{cannot pass '!tile.regs<128x64xbf16, rows>' through '!tile.ring<2 x i32>'}}
  tile.store %x, %memory[%n, %n] through %ring : !numbers : !halves, !memory
  return
}

// -----

!memory = memref<?x64xbf16>
!numbers = !tile.ring<2 x i32>
func.func @fill_scalars(%memory: !memory, %n: i32, %ring: !numbers) {
  // expected-error @below {{cannot copy between 'i32' and 'memref<?x64xbf16>'}}
  tile.fill %ring, %memory[%n, %n] : !numbers, !memory
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!floats = !tile.regs<128x64xf32, rows>
func.func @share_converts(%x: !floats) {
  // expected-error @below {{must keep the shape and the element type}}
  %0 = tile.share %x : !floats -> !shared
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!square = !tile.regs<128x128xf32, rows>
func.func @mixed_product(%a: !shared, %b: !tile.shared<128x64xf16>) {
  // expected-error @below {{multiplies two tiles of one 16-bit type into f32}}
  %0 = tile.matmul %a, %b transposed : !shared, !tile.shared<128x64xf16> -> !square
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!square = !tile.regs<128x128xf32, rows>
func.func @inner_sizes(%a: !shared) {
  // expected-error @below {{cannot multiply 128x64 by 128x64 into 128x128}}
  %0 = tile.matmul %a, %a : !shared, !shared -> !square
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!floats = !tile.regs<128x64xf32, rows>
!square = !tile.regs<128x128xf32, rows>
func.func @accumulator(%a: !shared, %sum: !floats) {
  // expected-error @below {{needs an accumulator of the result's type}}
  %0 = tile.matmul %a, %a transposed, %sum : !shared, !shared, !floats -> !square
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!halves = !tile.regs<128x64xbf16, rows>
!square = !tile.regs<128x128xf32, rows>
func.func @b_in_registers(%a: !shared, %b: !halves) {
  // expected-error @below {{needs b in shared memory}}
  %0 = tile.matmul %a, %b transposed : !shared, !halves -> !square
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!halves = !tile.regs<128x64xbf16, rows>
func.func @held_and_transposed(%a: !shared) {
  // expected-error @below {{cannot hold columns of an a that is transposed}}
  %0 = tile.matmul %a transposed held 16, %a : !shared, !shared -> !tile.regs<64x64xf32, rows>
  return
}

func.func @transposed_registers(%a: !halves, %b: !shared) {
  // expected-error @below {{takes a from registers only if it is not transposed, and both it and the result are split by rows}}
  %0 = tile.matmul %a transposed, %b : !halves, !shared -> !tile.regs<64x64xf32, rows>
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!halves = !tile.regs<128x64xbf16, rows>
func.func @registers_into_columns(%a: !halves, %b: !shared) {
  // expected-error @below {{takes a from registers only if it is not transposed, and both it and the result are split by rows}}
  %0 = tile.matmul %a, %b transposed : !halves, !shared -> !tile.regs<128x128xf32, columns>
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!square = !tile.regs<128x128xf32, rows>
func.func @never_awaited(%a: !shared) {
  // expected-error @below {{must be used by one tile.wait, and nothing else}}
  %0 = tile.start %a, %a transposed : !shared, !shared -> !tile.pending<!square>
  return
}

// -----

!square = !tile.regs<128x128xf32, rows>
!column = !tile.regs<128x1xf32, rows>
func.func @early_read(%product: !tile.pending<!square>) {
  // expected-error @below {{operand #0 must be tile in registers, but got '!tile.pending<}}
  %0 = tile.reduce max %product : !tile.pending<!square> -> !column
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!square = !tile.regs<128x128xf32, rows>
func.func @wait_in_a_branch(%a: !shared, %c: i1) {
  %0 = tile.start %a, %a transposed : !shared, !shared -> !tile.pending<!square>
  scf.if %c {
    // expected-error @below {{must be in the block of its tile.start}}
    %1 = tile.wait %0 : !tile.pending<!square>
  }
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!square = !tile.regs<128x128xf32, rows>
func.func @early_release(%a: !shared) {
  %0 = tile.start %a, %a transposed : !shared, !shared -> !tile.pending<!square>
  // expected-error @below {{frees a tile that a product is still reading}}
  tile.release %a : !shared
  %1 = tile.wait %0 : !tile.pending<!square>
  return
}

// -----

func.func @map_over_nothing() {
  // expected-error @below {{needs an input or a result}}
  tile.map : () -> () {
  ^bb0(%i: i32, %j: i32):
  }
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
!square = !tile.regs<128x128xf32, rows>
func.func @map_broadcast(%x: !floats) {
  // expected-error @below {{cannot broadcast '!tile.regs<128x64xf32, rows>' to 32-bit elements of '!tile.regs<128x128xf32, rows>'}}
  %0 = tile.map %x : (!floats) -> !square {
  ^bb0(%i: i32, %j: i32, %a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
!column = !tile.regs<128x1xf32, rows>
func.func @map_narrows(%x: !floats) {
  // expected-error @below {{must give 32-bit tiles of the full shape, not '!tile.regs<128x1xf32, rows>'}}
  %0 = tile.map %x : (!floats) -> !column {
  ^bb0(%i: i32, %j: i32, %a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
func.func @map_body(%x: !floats) {
  // expected-error @below {{must have a body that takes a row, a column and each input, and yields each result}}
  %0 = tile.map %x : (!floats) -> !floats {
  ^bb0(%a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
func.func @map_writes(%x: !floats, %log: memref<f32>) {
  // expected-error @below {{cannot both write memory and have results}}
  %0 = tile.map %x : (!floats) -> !floats {
  ^bb0(%i: i32, %j: i32, %a: f32):
    memref.store %a, %log[] : memref<f32>
    tile.yield %a : f32
  }
  return
}

// -----

!column = !tile.regs<128x1xf32, rows>
func.func @reduce_across_warpgroups(%x: !tile.regs<128x64xf32, columns>) {
  // expected-error @below {{or to 8 for each warpgroup that splits them}}
  %0 = tile.reduce max %x : !tile.regs<128x64xf32, columns> -> !column
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
func.func @reduce_to_four(%x: !floats) {
  // expected-error @below {{reduces a multiple of 8 columns to 1 or 8}}
  %0 = tile.reduce add %x : !floats -> !tile.regs<128x4xf32, rows>
  return
}

// -----

!halves = !tile.regs<128x64xbf16, rows>
!floats = !tile.regs<128x64xf32, rows>
func.func @widen(%x: !halves) {
  // expected-error @below {{turns a 32-bit tile into a 16-bit one of the same shape}}
  %0 = tile.convert %x : !halves -> !floats
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
!column = !tile.regs<128x1xf32, rows>
func.func @adjust_by_maximum(%x: !floats, %amounts: !column) {
  // expected-error @below {{adds to or multiplies an f32 tile}}
  %0 = tile.adjust_rows max %x, %amounts : !floats
  return
}

// -----

!numbers = !tile.ring<2 x i32>
func.func @ring_on_the_host() {
  // expected-error @below {{expects parent op 'gpu.func'}}
  %0 = tile.ring : !numbers
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
gpu.module @kernels {
  gpu.func @producer_holds_a_tile() kernel {
    tile.roles producer {
      // expected-error @below {{makes a tile, which the producer cannot hold}}
      %0 = tile.zeros : !floats
    } consumers {
      tile.take_turn
    }
    gpu.return
  }
}

// -----

!numbers = !tile.ring<2 x i32>
gpu.module @kernels {
  gpu.func @consumer_sends(%n: i32) kernel {
    %ring = tile.ring : !numbers
    tile.roles producer {
      tile.send %ring, %n : !numbers
    } consumers {
      // expected-error @below {{belongs to the producer}}
      tile.send %ring, %n : !numbers
    }
    gpu.return
  }
}

// -----

!halves = !tile.regs<128x64xbf16, rows>
!sums = memref<?x8192xf32>
func.func @accumulate_halves(%x: !halves, %sums: !sums, %n: i32) {
  // expected-error @below {{needs an f32 tile, and the indices of a row with as many elements, but has '!tile.regs<128x64xbf16, rows>' and 1 indices of 'memref<?x8192xf32>'}}
  tile.accumulate %x, %sums[%n] : !halves, !sums
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
!sums = memref<?x8192xf32>
func.func @accumulate_at_an_element(%x: !floats, %sums: !sums, %n: i32) {
  // expected-error @below {{and 2 indices of}}
  tile.accumulate %x, %sums[%n, %n] : !floats, !sums
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
!sums = memref<?x8192xf32>
!numbers = !tile.ring<2 x i32>
func.func @accumulate_through_scalars(%x: !floats, %sums: !sums, %n: i32, %ring: !numbers) {
  // expected-error @below {{cannot pass '!tile.regs<128x64xf32, rows>' through '!tile.ring<2 x i32>'}}
  tile.accumulate %x, %sums[%n] through %ring : !numbers : !floats, !sums
  return
}

// -----

!sums = memref<?x4096xf32>
!floats = !tile.regs<128x64xf32, rows>
func.func @collect_a_short_row(%sums: !sums, %n: i32) {
  // expected-error @below {{needs an f32 tile, and the indices of a row with as many elements}}
  %0 = tile.collect %sums[%n] : !sums -> !floats
  return
}

// -----

!halves = !tile.regs<128x64xbf16, rows>
!numbers = !tile.ring<2 x i32>
!shared = !tile.shared<128x64xbf16>
func.func @share_through_scalars(%x: !halves, %ring: !numbers) {
  // expected-error @below {{cannot pass '!tile.regs<128x64xbf16, rows>' through}}
  %0 = tile.share %x through %ring : !numbers : !halves -> !shared
  return
}

// -----

!shared = !tile.shared<128x64xbf16>
!floats = !tile.regs<128x64xf32, rows>
func.func @map_of_panels(%x: !shared) {
  // expected-error @below {{cannot broadcast '!tile.shared<128x64xbf16>' to 32-bit elements}}
  %0 = tile.map %x : (!shared) -> !floats {
  ^bb0(%i: i32, %j: i32, %a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!row = !tile.shared<1x32xf32>
!floats = !tile.regs<128x64xf32, rows>
func.func @map_of_a_narrow_row(%x: !row) {
  // expected-error @below {{cannot broadcast '!tile.shared<1x32xf32>' to 32-bit elements}}
  %0 = tile.map %x : (!row) -> !floats {
  ^bb0(%i: i32, %j: i32, %a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!rows = !tile.shared<2x64xf32>
!floats = !tile.regs<128x64xf32, rows>
func.func @map_misses_a_row(%x: !rows) {
  // expected-error @below {{must have a body that takes a row, a column and each input}}
  %0 = tile.map %x : (!rows) -> !floats {
  ^bb0(%i: i32, %j: i32, %a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!floats = !tile.regs<128x64xf32, columns>
!column = !tile.regs<128x1xf32, columns>
func.func @argmax_across_warpgroups(%x: !floats, %floor: !column, %n: i32) {
  // expected-error @below {{needs an f32 tile of a multiple of 8 columns, split by rows}}
  %0:2 = tile.argmax %x from %floor row %n column %n : !floats {
  ^bb0(%i: i32, %j: i32, %a: f32):
    tile.yield %a : f32
  }
  return
}

// -----

!floats = !tile.regs<128x64xf32, rows>
!column = !tile.regs<128x1xf32, rows>
func.func @argmax_bound(%x: !floats, %floor: !column, %n: i32) {
  // expected-error @below {{must have a body that takes a row, a column and each input, and yields each result}}
  %0:2 = tile.argmax %x from %floor row %n column %n : !floats {
  ^bb0(%i: i32, %j: i32, %a: f32):
    tile.yield %a : f32
  } bound {
  ^bb0(%i: i32, %j: i32, %a: f32):
    tile.yield %j : i32
  }
  return
}

// -----

!integers = !tile.regs<128x64xi32, rows>
func.func @reduce_integers(%x: !integers) {
  // expected-error @below {{needs an f32 tile}}
  %0 = tile.reduce add %x : !integers -> !tile.regs<128x1xi32, rows>
  return
}
