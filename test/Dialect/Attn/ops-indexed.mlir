// The ops on lists of members in the custom form, the generic one and bytecode,
// and on buffers.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s
// RUN: attn-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --implicit-check-not=tensor

!t = tensor<?x?x?x24xf16>
!lse = tensor<?x?x?xf32>
!wide = tensor<?x?x?xi64>
!members = tensor<?x?x?xi32>
!counts = tensor<?x?xi32>
!runs = tensor<?x?x?x12xi32>
!bounds = tensor<?x?x10xi32>
!entries = tensor<?x?xi64>
!mask = tensor<?x1x?x?xi1>
!blank = tensor<?x24xf32>

// Options are read in any order, and printed in one.
// CHECK-LABEL: @all(
// CHECK: attn.plan_members ins({{[^)]*}}) outs(
// CHECK: attn.reverse_members ins({{[^)]*}}) outs(
// CHECK: attn.indexed_neighborhood ins({{[^)]*}}) members({{[^)]*}}) scale(%arg10) plan({{[^)]*}}) bias({{[^)]*}}) mask({{[^)]*}}) blank_k({{[^)]*}}) blank_v({{[^)]*}}) outs(
// CHECK: attn.indexed_neighborhood_backward ins({{[^)]*}}) members({{[^)]*}}) saved({{[^)]*}}) grads({{[^)]*}}) blank_k({{[^)]*}}) blank_v({{[^)]*}}) reverse({{[^)]*}}) blank_v_grad deterministic outs(
func.func @all(%x: !t, %l: !lse, %wide: !wide, %m: !members, %c: !counts, %r: !runs, %b: !bounds,
               %e: !entries, %mask: !mask, %blank: !blank, %scale: f32) -> !blank {
  %members, %counts, %runs = attn.plan_members ins(%wide : !wide)
      outs(%m, %c, %r : !members, !counts, !runs) -> !members, !counts, !runs
  %bounds, %entries = attn.reverse_members ins(%members : !members)
      outs(%b, %e : !bounds, !entries) -> !bounds, !entries
  %out, %lse = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%members : !members)
      blank_v(%blank : !blank) mask(%mask : !mask) blank_k(%blank : !blank) bias(%x : !t)
      plan(%counts, %runs : !counts, !runs) scale(%scale) outs(%x, %l : !t, !lse) -> !t, !lse
  %d:4 = attn.indexed_neighborhood_backward ins(%x, %x, %x : !t, !t, !t) members(%wide : !wide)
      saved(%out, %lse : !t, !lse) grads(%x : !t) deterministic blank_v_grad
      reverse(%bounds, %entries : !bounds, !entries) blank_k(%blank : !blank)
      blank_v(%blank : !blank) outs(%x, %x, %x, %blank : !t, !t, !t, !blank) -> !t, !t, !t, !blank
  return %d#3 : !blank
}
