// The rules on the numbers of attn.decode. With constants, an assertion that holds folds away.

// RUN: attn-opt %s --attn-check-shapes --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not=cf.assert

!q = memref<2x4x1x32xf32>
!k = memref<2x2x64x32xf32>

// CHECK-LABEL: @splits(
// CHECK:         attn.decode ins
// CHECK-COUNT-2: cf.assert %false, "attn.decode: splits must be from 1 to 4096"
// CHECK:         attn.online ins
// CHECK:         cf.assert %false, "attn.online: splits must be from 0 to 4096"
func.func @splits(%q: !q, %k: !k, %out: !q) {
  %c0 = arith.constant 0 : index
  %most = arith.constant 4096 : index
  %more = arith.constant 4097 : index
  attn.decode ins(%q, %k, %k : !q, !k, !k) splits(%most) outs(%out : !q)
  attn.decode ins(%q, %k, %k : !q, !k, !k) splits(%c0) outs(%out : !q)
  attn.decode ins(%q, %k, %k : !q, !k, !k) splits(%more) outs(%out : !q)
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%c0) outs(%out : !q)
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%more) outs(%out : !q)
  return
}

// CHECK-LABEL: @keys(
// CHECK: cf.assert %false, "attn.online: keys must be from 0 to 2^29"
func.func @keys(%q: !q, %k: !k, %out: !q) {
  %negative = arith.constant -1 : index
  attn.online ins(%q, %k, %k : !q, !k, !k) keys(%negative) outs(%out : !q) address {
  ^bb0(%b: i32, %j: i32):
    attn.yield %b, %j, %j : i32, i32, i32
  }
  return
}

!pages = memref<9x2x?x32xf32>
!table = memref<2x3xi32>

// CHECK-LABEL: @pages(
// CHECK: cf.assert %{{.*}}, "attn.decode: the length of k must be from 0 to 536870912"
// CHECK: cf.assert %{{.*}}, "attn.decode: k and v must have the same length"
// CHECK: cf.assert %{{.*}}, "attn.decode: the page size must be a positive multiple of 16"
// CHECK: cf.assert %{{.*}}, "attn.decode: a row of pages must hold at most 2^29 keys"
func.func @pages(%q: !q, %k: !pages, %table: !table, %out: !q) {
  attn.decode ins(%q, %k, %k : !q, !pages, !pages) pages(%table : !table) outs(%out : !q)
  return
}

!codes = memref<2x4x1x16xi8>
!scales = memref<2x4x1x2xi8>

// CHECK-LABEL: @nvfp4(
// CHECK: cf.assert %false, "attn.decode: nvfp4 must be positive and finite"
func.func @nvfp4(%q: !q, %k: !k, %codes: !codes, %scales: !scales) {
  %zero = arith.constant 0.0 : f32
  attn.decode ins(%q, %k, %k : !q, !k, !k) nvfp4(%zero : f32)
      outs(%codes, %scales : !codes, !scales)
  return
}
