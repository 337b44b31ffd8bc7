// The rules on a grid's lengths. With constants, an assertion that holds folds away.

// RUN: attn-opt %s --attn-check-shapes --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=cf.assert

!x = tensor<1x2x60x8xf32>

// The last two grids multiply to 60 by their signs, and by wrapping around.
// CHECK-LABEL: @tokens(
// CHECK: attn.online ins
// CHECK-COUNT-3: cf.assert %false, "attn.online: the grid must have as many tokens as q"
func.func @tokens(%x: !x) -> !x {
  %c4 = arith.constant 4 : index
  %c15 = arith.constant 15 : index
  %minus4 = arith.constant -4 : index
  %minus15 = arith.constant -15 : index
  %huge = arith.constant 0x400000000000000F : index
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x) grid(%c4, %c15) outs(%x : !x) -> !x
  %1 = attn.online ins(%0, %x, %x : !x, !x, !x) grid(%c4, %c4) outs(%x : !x) -> !x
  %2 = attn.online ins(%1, %x, %x : !x, !x, !x) grid(%minus4, %minus15) outs(%x : !x) -> !x
  %3 = attn.online ins(%2, %x, %x : !x, !x, !x) grid(%c4, %huge) outs(%x : !x) -> !x
  return %3 : !x
}

// CHECK-LABEL: @window(
// CHECK:      cf.assert %{{.*}}, "attn.neighborhood: the grid must have as many tokens as q"
// CHECK:      %[[FITS:.*]] = arith.cmpi sge, %arg1, %c12
// CHECK-NEXT: cf.assert %[[FITS]], "attn.neighborhood: kernel 4 with dilation 3 needs 12 tokens on axis 1"
func.func @window(%x: !x, %n: index) -> !x {
  %c4 = arith.constant 4 : index
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x) grid(%c4, %n) kernel [4, 4] dilation [1, 3]
      outs(%x : !x) -> !x
  return %0 : !x
}
