// Attention over listed keys, with a bias and a blank: on the tensor cores, and in f32.

// REQUIRES: ptxas
// RUN: %report %s sm_90a | FileCheck %s
// RUN: sed s/xf16/xf32/ %s | %report - sm_89 | FileCheck %s

// The columns are the tile, threads, registers, shared bytes, spilled bytes and products.
// CHECK: attn_listed_queries sm_{{[^ ]+}} - 128 [[#]] 0 0 {{[^ ]+$}}

!t = tensor<?x?x?x32xf16>
!members = tensor<?x?x?xi32>
!counts = tensor<?x?xi32>
!runs = tensor<?x?x?x12xi32>
!bias = tensor<?x?x?x?xf16>
!blank = tensor<?x32xf16>
func.func @listed(%q: !t, %k: !t, %v: !t, %members: !members, %counts: !counts, %runs: !runs,
                  %bias: !bias, %bk: !blank, %bv: !blank, %scale: f32) -> !t {
  %out = attn.indexed_neighborhood ins(%q, %k, %v : !t, !t, !t) members(%members : !members)
      plan(%counts, %runs : !counts, !runs) scale(%scale) bias(%bias : !bias)
      blank_k(%bk : !blank) blank_v(%bv : !blank) outs(%q : !t) -> !t
  return %out : !t
}
