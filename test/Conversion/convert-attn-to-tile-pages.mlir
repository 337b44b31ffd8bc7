// Where there is a producer, it alone reads the table of pages. A step's four counts travel as one word.

// RUN: attn-opt %s --attn-generalize --attn-bufferize --attn-split-keys -o %t
// RUN: attn-opt %t --convert-attn-to-tile=target=sm_90a --canonicalize --cse --tile-pipeline \
// RUN:   --tile-specialize-warps | FileCheck %s
// RUN: attn-opt %t --convert-attn-to-tile=target=sm_89 | FileCheck %s --check-prefix=ALIKE

// CHECK:         tile.roles producer {
// CHECK-COUNT-4:   memref.load {{.*}} : memref<4x?xi32
// CHECK:           tile.send
// CHECK-NOT:       tile.send
// CHECK:         } consumers {
// CHECK-NOT:       memref.load {{.*}} : memref<4x?xi32
// CHECK:           tile.start
// CHECK-NEXT:      tile.receive
// CHECK-NOT:       memref.load {{.*}} : memref<4x?xi32

// ALIKE:     tile.matmul
// ALIKE-NOT: tile.relay

!q = tensor<4x32x1x128xbf16>
!cache = tensor<?x8x16x128xbf16>
func.func @paged(%q: !q, %k: !cache, %v: !cache, %pages: tensor<4x?xi32>) -> !q {
  %o = tensor.empty() : !q
  %out = attn.decode ins(%q, %k, %v : !q, !cache, !cache) pages(%pages : tensor<4x?xi32>)
      outs(%o : !q) -> !q
  return %out : !q
}
