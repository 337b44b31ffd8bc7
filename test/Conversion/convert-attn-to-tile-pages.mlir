// Where there is a producer, it alone looks pages up. A step's four counts travel as one word.

// RUN: attn-opt %s --attn-generalize --attn-bufferize --attn-split-keys -o %t
// RUN: attn-opt %t --convert-attn-to-tile=target=sm_90a --canonicalize --cse --tile-pipeline \
// RUN:   --tile-specialize-warps -o %t.roles
// RUN: FileCheck %s < %t.roles
// RUN: attn-opt %t.roles --tile-allocate --convert-tile-to-nvvm=target=sm_90a \
// RUN:   | FileCheck %s --check-prefix=TOUCH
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

// The consumers start by bringing the table into the cache, if it reaches their sector.
// TOUCH:     nvvm.setmaxregister increase
// TOUCH-NOT: nvvm.mbarrier
// TOUCH:     memref.extract_strided_metadata {{.*}} : memref<4x?xi32
// TOUCH-NOT: nvvm.mbarrier
// TOUCH:     scf.if
// TOUCH-NOT: nvvm.mbarrier
// TOUCH:     llvm.load volatile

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
