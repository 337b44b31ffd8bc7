// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @f(%m: memref<?x?x64xf16>, %n: i32) {
  // expected-error @below {{needs a box of 64 rows in the axes before the last}}
  %0 = tile.load %m[%n, %n, %n] {box = array<i64: 4, 8>, step = array<i64: 1, 1>}
      : memref<?x?x64xf16> -> !tile.shared<64x64xf16>
  return
}

// -----

func.func @f(%m: memref<?x?x64xf16>, %n: i32) {
  // expected-error @below {{whose later sides are powers of two}}
  %0 = tile.load %m[%n, %n, %n] {box = array<i64: 16, 3>, step = array<i64: 1, 1>}
      : memref<?x?x64xf16> -> !tile.shared<48x64xf16>
  return
}

// -----

func.func @f(%m: memref<?x64xf16>, %n: i32) {
  // expected-error @below {{needs runs of a multiple of 16, indices for each, and no box}}
  %0 = tile.load %m[%n, %n, %n, %n] counts(%n, %n) : memref<?x64xf16> -> !tile.shared<48x64xf16>
  return
}

// -----

func.func @f(%m: memref<?x64xf16>, %n: i32) {
  // expected-error @below {{needs counts for runs across the columns}}
  %0 = tile.load %m[%n, %n] {across} : memref<?x64xf16> -> !tile.shared<64x64xf16>
  return
}

// -----

func.func @f(%x: !tile.regs<64x64xf32, rows>, %ring: !tile.ring<1 x !tile.shared<2x64xf32>>) {
  // expected-error @below {{takes a ring only to join warpgroups}}
  %0 = tile.reduce max %x through %ring : !tile.ring<1 x !tile.shared<2x64xf32>>
      : !tile.regs<64x64xf32, rows> -> !tile.regs<64x1xf32, rows>
  return
}
