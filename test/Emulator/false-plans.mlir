// A plan is made of tensors, which may hold anything. With these, the results mean
// nothing, but the emulator finds no access out of bounds.

// RUN: attn-run %s --target sm_90a --emulate | FileCheck %s

// CHECK: falsely(
// CHECK:   output 2:

!t = tensor<2x1x37x8xf16>
!lse = tensor<2x1x37xf32>
!members = tensor<2x37x8xi32>
!counts = tensor<2x3xi32>
!runs = tensor<2x3x8x12xi32>
!bounds = tensor<2x5x10xi32>
!entries = tensor<2x296xi64>

// The fifth powers of small seeded integers, less 32, are in range, below it and far past it.
func.func private @wild(%small: i32) -> i32 {
  %c32 = arith.constant 32 : i32
  %square = arith.muli %small, %small : i32
  %fourth = arith.muli %square, %square : i32
  %fifth = arith.muli %fourth, %small : i32
  %wild = arith.subi %fifth, %c32 : i32
  return %wild : i32
}

func.func @falsely(%x: !t, %lse: !lse, %members: !members, %r: !runs, %b: !bounds, %e: !entries)
    -> (!t, !t, !t) {
  %c = tensor.empty() : !counts
  %most = arith.constant 2147483647 : i32
  %counts = linalg.fill ins(%most : i32) outs(%c : !counts) -> !counts
  %runs = linalg.map ins(%r : !runs) outs(%r : !runs) (%small: i32, %old: i32) {
    %wild = func.call @wild(%small) : (i32) -> i32
    linalg.yield %wild : i32
  }
  %bounds = linalg.map ins(%b : !bounds) outs(%b : !bounds) (%small: i32, %old: i32) {
    %wild = func.call @wild(%small) : (i32) -> i32
    linalg.yield %wild : i32
  }
  // 31 * 2^32 + 1 fills both halves: queries go up to 295, and slots take every part.
  %entries = linalg.map ins(%e : !entries) outs(%e : !entries) (%small: i64, %old: i64) {
    %spread = arith.constant 133143986177 : i64
    %wild = arith.muli %small, %spread : i64
    linalg.yield %wild : i64
  }
  %d:3 = attn.indexed_neighborhood_backward ins(%x, %x, %x : !t, !t, !t)
      members(%members : !members) saved(%x, %lse : !t, !lse) grads(%x : !t)
      plan(%counts, %runs : !counts, !runs) reverse(%bounds, %entries : !bounds, !entries)
      outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
  return %d#0, %d#1, %d#2 : !t, !t, !t
}
