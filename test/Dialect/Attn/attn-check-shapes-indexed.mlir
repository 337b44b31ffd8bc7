// The rules of a plan's reverse half that are no relation of two sizes. With
// constants, an assertion that holds folds away.

// RUN: attn-opt %s --attn-check-shapes --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=cf.assert

!m = tensor<1x20x16xi32>
!long = tensor<1x2097152x1024xi32>
!b = tensor<1x3x10xi32>
!e = tensor<1x320xi64>
!few = tensor<1x319xi64>
!many = tensor<1x2147483648xi64>

// CHECK: attn.reverse_members
// CHECK: cf.assert %false, "attn.reverse_members: the last axis of the entries must be Lq * M"
// CHECK: cf.assert %false, "attn.reverse_members: Lq * M must be below 2^31"
func.func @slots(%m: !m, %long: !long, %b: !b, %e: !e, %few: !few, %many: !many)
    -> (!e, !few, !many) {
  %0:2 = attn.reverse_members ins(%m : !m) outs(%b, %e : !b, !e) -> !b, !e
  %1:2 = attn.reverse_members ins(%m : !m) outs(%b, %few : !b, !few) -> !b, !few
  %2:2 = attn.reverse_members ins(%long : !long) outs(%b, %many : !b, !many) -> !b, !many
  return %0#1, %1#1, %2#1 : !e, !few, !many
}
