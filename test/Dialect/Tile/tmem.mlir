// The ops on tensor memory: their forms, and their rules.

// RUN: attn-opt %s --split-input-file --verify-diagnostics --verify-roundtrip | FileCheck %s

!shared = !tile.shared<128x128xbf16>
!sums = !tile.ring<1 x !tile.tmem<128x128xf32>>
!left = !tile.ring<1 x !tile.tmem<128x128xbf16>>
!halves = !tile.regs<128x128xbf16, rows>
!column = !tile.regs<128x1xf32, rows>

// CHECK-LABEL: @forms(
// CHECK-NEXT: tile.put %arg1, %arg3 :
// CHECK-NEXT: tile.issue{{ ?}}[%arg1, %arg2], %arg2 transposed into %arg0 keep %arg5 :
// CHECK-NEXT: tile.rescale %arg0, %arg4 :
// CHECK-NEXT: tile.fetch %arg0 column 64 :
func.func @forms(%sums: !sums, %left: !left, %b: !shared, %p: !halves, %f: !column, %keep: i1) {
  tile.put %left, %p : !left, !halves
  tile.issue [%left, %b], %b transposed into %sums keep %keep : [!left, !shared], !shared, !sums
  tile.rescale %sums, %f : !sums, !column
  %part = tile.fetch %sums column 64 : !sums -> !tile.regs<128x64xf32, rows>
  return
}

// -----

// expected-error @below {{a slot in tensor memory has 128 rows and up to 256 columns, a multiple of 16}}
func.func private @few_rows(!tile.ring<1 x !tile.tmem<64x64xf32>>)

// -----

!shared = !tile.shared<128x128xbf16>
!two = !tile.ring<2 x !tile.tmem<128x128xf32>>
func.func @too_few_rows(%sums: !two, %a: !shared) {
  // expected-error @below {{needs 16-bit operands whose products are the f32 contents of}}
  tile.issue [%a], %a into %sums : [!shared], !shared, !two
  return
}

// -----

!sums = !tile.ring<1 x !tile.tmem<128x64xf32>>
func.func @put_floats(%sums: !sums, %x: !tile.regs<128x64xf32, rows>) {
  // expected-error @below {{needs the 16-bit contents of}}
  tile.put %sums, %x : !sums, !tile.regs<128x64xf32, rows>
  return
}

// -----

!sums = !tile.ring<1 x !tile.tmem<128x64xf32>>
func.func @past_the_end(%sums: !sums) {
  // expected-error @below {{8 at a time, not '!tile.regs<128x32xf32, rows>' from column 40}}
  %x = tile.fetch %sums column 40 : !sums -> !tile.regs<128x32xf32, rows>
  return
}

// -----

!sums = !tile.ring<1 x !tile.tmem<128x64xf32>>
func.func @wide_factors(%sums: !sums, %f: !tile.regs<128x8xf32, rows>) {
  // expected-error @below {{needs a factor for each f32 row of}}
  tile.rescale %sums, %f : !sums, !tile.regs<128x8xf32, rows>
  return
}
