// Upstream's mlir-opt knows none of our dialects, and so refuses any op of theirs.

// RUN: attn-opt %s --attn-decompose="queries=32 keys=16" | mlir-opt --canonicalize --cse | FileCheck %s
// RUN: attn-opt %examples/skip_list.mlir --attn-decompose | mlir-opt -o /dev/null
// RUN: attn-opt %examples/band.mlir --attn-tile --attn-decompose | mlir-opt -o /dev/null

// RUN: not attn-opt %s --attn-decompose=keys=48 2>&1 | FileCheck %s --check-prefix=SIZE -DSIZE=48
// RUN: not attn-opt %s --attn-decompose=queries=0 2>&1 | FileCheck %s --check-prefix=SIZE -DSIZE=0
// SIZE: error: attn-decompose needs sizes that divide 128, not [[SIZE]]

!q = memref<?x?x?x40xbf16>
!v = memref<?x?x?x24xbf16>

// Scratch is f32 with the queries innermost, and none of it grows with a length.
// CHECK-LABEL: @scratch(
// CHECK-NOT: memref.alloc(
// CHECK-DAG: memref.alloca() {{.*}} : memref<40x32xf32>
// CHECK-DAG: memref.alloca() {{.*}} : memref<24x32xf32>
// CHECK-DAG: memref.alloca() {{.*}} : memref<16x32xf32>
// CHECK:     scf.for
// CHECK-NOT: memref.alloc
// CHECK:     return
func.func @scratch(%q: !q, %v: !v, %out: !v) {
  attn.online ins(%q, %q, %v : !q, !q, !v) outs(%out : !v)
  return
}

!any = memref<?x?x?x?xf32>

// CHECK-LABEL: @dynamic_head_size(
// CHECK: %[[LARGEST:.*]] = memref.alloca() {{.*}} : memref<256x32xf32>
// CHECK: memref.subview %[[LARGEST]][0, 0] [%{{.*}}, 32]
func.func @dynamic_head_size(%x: !any, %out: !any) {
  attn.online ins(%x, %x, %x : !any, !any, !any) outs(%out : !any)
  return
}

// Each lane keeps its winner, whose row is copied and not computed.
// CHECK-LABEL: @argmax(
// CHECK:     %[[WINNERS:.*]] = memref.alloca() {{.*}} : memref<32xi32>
// CHECK-NOT: math.exp
// CHECK:     %[[KEY:.*]] = memref.load %[[WINNERS]]
// CHECK:     memref.store %[[KEY]], %arg3
// CHECK:     %[[ELEMENT:.*]] = scf.if {{.*}} -> (bf16)
// CHECK:       memref.load %arg1
// CHECK:     memref.store %[[ELEMENT]], %arg2
func.func @argmax(%q: !q, %v: !v, %out: !v, %index: memref<?x?x?xi32>) {
  attn.online ins(%q, %q, %v : !q, !q, !v) argmax outs(%out, %index : !v, memref<?x?x?xi32>)
  return
}

!t = tensor<1x1x64x8xf32>

// A variant on tensors is generalised and bridged. The mask runs only where it
// may hide a pair, and its read is clamped.
// CHECK-LABEL: @tensors(
// CHECK: %[[OUT:.*]] = memref.alloc() : memref<1x1x64x8xf32>
// CHECK: scf.if
// CHECK: scf.if
// CHECK:   %[[BELOW:.*]] = arith.minsi %{{.*}}, %c63_i32
// CHECK:   %[[CLAMPED:.*]] = arith.maxsi %[[BELOW]], %c0_i32
// CHECK:   %[[KEY:.*]] = arith.index_cast %[[CLAMPED]]
// CHECK:   tensor.extract %arg1[{{.*}}, %[[KEY]]]
// CHECK: %[[RESULT:.*]] = bufferization.to_tensor %[[OUT]] restrict writable
// CHECK: return %[[RESULT]]
func.func @tensors(%x: !t, %mask: tensor<1x1x1x64xi1>) -> !t {
  %out = attn.dense ins(%x, %x, %x : !t, !t, !t) mask(%mask : tensor<1x1x1x64xi1>)
      outs(%x : !t) -> !t
  return %out : !t
}
