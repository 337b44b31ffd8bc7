// The stock mlir-opt tiles attn.online by a transform script, and the tiles give the same result.

// RUN: mlir-opt %s --load-dialect-plugin=%attn_lib/AttnPlugin.so \
// RUN:   --transform-interpreter | sed '/^  module attributes/,/^  }/d' > %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: sed '/^module attributes/,$d' %s > %t.whole.mlir
// RUN: attn-run %t.mlir --target cpu --check --reference %t.whole.mlir

// CHECK: scf.forall (%{{.*}}) in (4, 3)
// CHECK:   attn.online ins({{.*}} : tensor<2x1x?x16xf32>, {{.*}} origin(

!q = tensor<2x4x80x16xf32>
!k = tensor<2x2x80x16xf32>
func.func @attend(%q: !q, %k: !k, %v: !k) -> !q {
  %empty = tensor.empty() : !q
  %out = attn.online ins(%q, %k, %v : !q, !k, !k) outs(%empty : !q) mask {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %last = arith.addi %i, %h : i32
    %visible = arith.cmpi sle, %j, %last : i32
    attn.yield %visible : i1
  } -> !q
  return %out : !q
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["attn.online"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %op tile_sizes [0, 1, 32]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
