// RUN: attn-opt %s --split-input-file --attn-generalize --attn-bufferize \
// RUN:   --convert-attn-to-tile=target=sm_90a | FileCheck %s

!t = tensor<?x?x?x128xbf16>

// A box of queries lies within one stride, and boxes of keys cover its window exactly. Batch and
// head share an axis.
// CHECK-LABEL: gpu.func @attn_strided_online(
// CHECK-NOT: tile.alike
// CHECK: tile.load {{.*}}box = array<i64: 2, 8, 8>{{.*}} memref<?x?x?x?x128xbf16
// CHECK: scf.for
// CHECK: tile.load {{.*}}box = array<i64: 2, 8, 8>
func.func @strided(%q: !t, %n: index) -> !t {
  %out = attn.neighborhood ins(%q, %q, %q : !t, !t, !t) grid(%n, %n, %n) kernel [18, 24, 24]
      stride [16, 8, 8] outs(%q : !t) -> !t
  return %out : !t
}

// -----

!t = tensor<?x?x?x32xbf16>

// 8x8 queries see 14x14 keys, in two steps of small tiles.
// CHECK-LABEL: gpu.func @attn_small_online(
// CHECK-SAME: tile.alike, tile.resident_blocks = 4
// CHECK: tile.load {{.*}}box = array<i64: 8, 8>, step = array<i64: 1, 3>
// CHECK: scf.for
// CHECK: tile.load {{.*}}box = array<i64: 7, 16>, step = array<i64: 1, 3>
func.func @small(%q: !t, %n: index) -> !t {
  %out = attn.neighborhood ins(%q, %q, %q : !t, !t, !t) grid(%n, %n) kernel [7, 7] dilation [1, 3]
      outs(%q : !t) -> !t
  return %out : !t
}
