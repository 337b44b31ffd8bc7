// RUN: attn-opt %s --split-input-file --attn-split-keys=multiprocessors=100 --canonicalize \
// RUN:   --verify-diagnostics | FileCheck %s

!q = memref<2x8x1x64xbf16>
!k = memref<2x2x8192x64xbf16>

// Four heads of a group become rows. That makes 4 blocks, which 24 splits bring to 96.
// CHECK-LABEL: @chosen(
// CHECK-DAG: %[[PARTS:.*]] = memref.alloc() : memref<48x2x4x64xf32>
// CHECK-DAG: %[[LSES:.*]] = memref.alloc() : memref<48x2x4xf32>
// CHECK-NOT: linalg.generic
// CHECK:     attn.online {{.*}} keys(%c8192) outs(
// CHECK:     address
// CHECK:     memref.reinterpret_cast %[[PARTS]] {{.*}} sizes: [24, 2, 8, 1, 64]
// CHECK:     attn.merge {{.*}} stacked outs(%arg2 :
func.func @chosen(%q: !q, %k: !k, %out: !q) {
  %c0 = arith.constant 0 : index
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%c0) outs(%out : !q)
  return
}

// -----

!q = memref<2x8x1x64xbf16>
!k = memref<2x2x8192x64xbf16>
!signs = memref<2x8x1x64xi1>

// Heads that visit different keys stay apart, and the merge takes the output region.
// CHECK-LABEL: @asked_for(
// CHECK: memref.alloc() : memref<6x8x1x64xf32>
// CHECK: attn.merge {{.*}} stacked stores [1] outs(%arg2 : {{.*}}) output {
// CHECK:   arith.cmpf olt
func.func @asked_for(%q: !q, %k: !k, %out: !signs) {
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%c3) stores [1] outs(%out : !signs) visit {
  ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
    attn.yield %first, %h, %first, %h : i32, i32, i32, i32
  } output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x: f32):
    %negative = arith.cmpf olt, %x, %zero : f32
    attn.yield %negative : i1
  }
  return
}

// -----

!t = tensor<1x1x8x64xbf16>
func.func @on_tensors(%q: !t, %splits: index) -> !t {
  // expected-error @below {{must be on buffers to be split}}
  %out = attn.online ins(%q, %q, %q : !t, !t, !t) splits(%splits) outs(%q : !t) -> !t
  return %out : !t
}
