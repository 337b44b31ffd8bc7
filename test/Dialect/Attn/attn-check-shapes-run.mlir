// A tile's rules depend on its origin. This one has heads h and h + 1, of which
// the keys and the table hold only one group and one row.

// DEFINE: %{run} = attn-run %s --target cpu --entry tile --input _ _ _
// RUN: %{run} 2 64 2
// RUN: not %{run} 0 0 0 2>&1 | FileCheck %s --check-prefix=GROUP
// RUN: not %{run} 1 0 2 2>&1 | FileCheck %s --check-prefix=KEYS
// RUN: not %{run} 2 65 2 2>&1 | FileCheck %s --check-prefix=TABLE

// GROUP: attn.online: origin must hold three positions from 0 to 2^29, and a positive group size
// KEYS: attn.online: k must hold the key head of each head of the tile
// TABLE: attn.online: table and votes must hold the row of each query of the tile

!q = tensor<1x2x64x8xf32>
!k = tensor<1x1x64x8xf32>
!table = tensor<1x2x1x2xi32>
func.func @tile(%q: !q, %k: !k, %table: !table, %h: index, %i: index, %group: index) -> !q {
  %c0 = arith.constant 0 : index
  %out = attn.online ins(%q, %k, %k : !q, !k, !k) table(%table : !table)
      origin(%c0, %h, %i, %group) outs(%q : !q) -> !q
  return %out : !q
}
