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

// DEFINE: %{scalars} = attn-run %s --target cpu --entry scalars --input _
// RUN: %{scalars} 0 1e-3
// RUN: %{scalars} 1 1e3
// RUN: not %{scalars} 1.01 1 2>&1 | FileCheck %s --check-prefix=DROPOUT
// RUN: not %{scalars} nan 1 2>&1 | FileCheck %s --check-prefix=DROPOUT
// RUN: not %{scalars} 0.5 0 2>&1 | FileCheck %s --check-prefix=TAU

// DROPOUT: attn.dense: dropout must be from 0 to 1
// TAU: attn.gumbel_backward: tau must be positive and finite

!index = tensor<1x1x64xi32>
func.func @scalars(%x: !k, %dropout: f32, %tau: f32, %seed: i64, %index: !index) -> !k {
  %out = attn.dense ins(%x, %x, %x : !k, !k, !k) dropout(%dropout) seed(%seed : i64)
      outs(%x : !k) -> !k
  %d:3 = attn.gumbel_backward ins(%x, %x, %x : !k, !k, !k) saved(%index : !index)
      grads(%out : !k) tau(%tau) outs(%x, %x, %x : !k, !k, !k) -> !k, !k, !k
  return %d#0 : !k
}
