// RUN: attn-opt %s --split-input-file --convert-indexed-to-nvvm --verify-diagnostics \
// RUN:   | FileCheck %s

!t = memref<?x?x?x32xf16>
!m = memref<?x?x?xi32>
!c = memref<?x?xi32>
!r = memref<?x?x?x12xi32>

// With a plan, the host builds none. One kernel has both ways through a group, and
// picks by its count: 8 products for the scores, 8 to transpose v, and 8 for out.
// CHECK-LABEL: func.func @planned(
// CHECK-NOT:     scf.forall
// CHECK:       gpu.func @attn_planned_queries(
// CHECK:         %[[READ:.*]] = memref.load {{.*}} : memref<?x?xi32>
// CHECK:         %[[COUNT:.*]] = nvvm.shfl.sync idx %{{[^,]*}}, %[[READ]],
// CHECK:         %[[SHARED:.*]] = arith.cmpi sge, %[[COUNT]],
// CHECK:         scf.if %[[SHARED]]
// CHECK-COUNT-24:  nvvm.mma.sync
// CHECK-NOT:       nvvm.mma.sync
// CHECK:         arith.cmpi slt, %[[COUNT]],
// CHECK-NOT:     nvvm.mma.sync
// CHECK:         gpu.return
func.func @planned(%q: !t, %k: !t, %v: !t, %m: !m, %c: !c, %r: !r, %out: !t) {
  attn.indexed_neighborhood ins(%q, %k, %v : !t, !t, !t) members(%m : !m)
      plan(%c, %r : !c, !r) outs(%out : !t)
  return
}

// -----

!t = memref<?x?x?x32xf32>
!m = memref<?x?x?xi64>

// f32 takes the plain gather, which needs no plan.
// CHECK-LABEL: func.func @single(
// CHECK-NOT:     scf.forall
// CHECK:       gpu.func @attn_single_queries(
// CHECK-NOT:     nvvm.mma.sync
// CHECK:         gpu.return
func.func @single(%q: !t, %k: !t, %v: !t, %m: !m, %out: !t) {
  attn.indexed_neighborhood ins(%q, %k, %v : !t, !t, !t) members(%m : !m) outs(%out : !t)
  return
}

// -----

!t = memref<?x?x?x32xbf16>
!lse = memref<?x?x?xf32>
!m = memref<?x?x?xi32>
!c = memref<?x?xi32>
!r = memref<?x?x?x12xi32>
!b = memref<?x?x10xi32>
!e = memref<?x?xi64>

// Given both halves of the plan, backward is two sweeps, and nothing in it is atomic.
// CHECK-LABEL: func.func @backward(
// CHECK-NOT:     scf.forall
// CHECK:       gpu.func @attn_backward_queries(
// CHECK-NOT:     {{atomic|red_add}}
// CHECK:       gpu.func @attn_backward_keys(
// CHECK-NOT:     {{atomic|red_add}}
// CHECK:         nvvm.mma.sync
// CHECK-NOT:   {{atomic|red_add|gpu.func}}
// CHECK:       -----
func.func @backward(%x: !t, %lse: !lse, %m: !m, %c: !c, %r: !r, %b: !b, %e: !e, %dq: !t, %dk: !t,
                    %dv: !t) {
  attn.indexed_neighborhood_backward ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      saved(%x, %lse : !t, !lse) grads(%x : !t) plan(%c, %r : !c, !r) reverse(%b, %e : !b, !e)
      outs(%dq, %dk, %dv : !t, !t, !t)
  return
}

// -----

!t = memref<?x?x?x?xf16>
!m = memref<?x?x?xi32>
func.func @dynamic(%x: !t, %m: !m, %out: !t) {
  // expected-error @below {{needs static head sizes on sm_90a}}
  attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m) outs(%out : !t)
  return
}

// -----

!t = tensor<?x?x?x8xf16>
!m = tensor<?x?x?xi32>
func.func @tensors(%x: !t, %m: !m) -> !t {
  // expected-error @below {{must be on buffers, and outside any loop or branch}}
  %out = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m) outs(%x : !t) -> !t
  return %out : !t
}
