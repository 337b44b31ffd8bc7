// Tiling changes no result: not with tiles that straddle the rows of a table,
// nor when a tile is tiled again.

// DEFINE: %{same} = attn-run - --target cpu --check --reference %s
// RUN: attn-opt %s --attn-generalize --attn-tile=queries=7 | %{same}
// RUN: attn-opt %s --attn-generalize --attn-tile=queries=100 --attn-tile=queries=33 | %{same}

// Tiles that vote, each on two rows of a list, with dynamic sizes.
// RUN: attn-opt %examples/skip_list.mlir --attn-generalize --attn-tile=queries=256 \
// RUN:   | attn-run - --target cpu --check --reference %examples/skip_list.mlir \
// RUN:       --input 1x2x600x128 _ _ _ 1.75

// The comparison notices a tile that forgets where it lies.
// RUN: attn-opt %s --attn-generalize --attn-tile=queries=100 | sed "s/origin([^)]*)//" \
// RUN:   | not %{same} --entry options | FileCheck %s
// CHECK: FAIL

!q = tensor<2x6x150x8xf32>
!k = tensor<2x2x300x8xf32>
!lse = tensor<2x6x150xf32>

// Each option reads the batch, the head or the query.
func.func @options(%q: !q, %k: !k, %v: !k, %bias: tensor<2x1x150x300xf32>,
                   %sink: tensor<2x6xf32>) -> (!q, !lse) {
  %c90 = arith.constant 90 : index
  %o = tensor.empty() : !q
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%q, %k, %v : !q, !k, !k) causal align(bottom_right) left(%c90)
      bias(%bias : tensor<2x1x150x300xf32>) sink(%sink : tensor<2x6xf32>)
      outs(%o, %l : !q, !lse) -> !q, !lse
  return %out, %lse : !q, !lse
}

// Seeded rows hold counts and tiles from 0 to 3, and tile 3 names nothing.
func.func @table(%q: !q, %k: !k, %v: !k, %table: tensor<2x6x2x4xi32>) -> !q {
  %o = tensor.empty() : !q
  %out = attn.online ins(%q, %k, %v : !q, !k, !k) table(%table : tensor<2x6x2x4xi32>)
      outs(%o : !q) -> !q
  return %out : !q
}
