// A scalar that is known only at run time is checked then.

// DEFINE: %{scalars} = attn-run %s --target cpu --entry scalars --input _
// RUN: %{scalars} 0 1e-3
// RUN: %{scalars} 1 1e3
// RUN: not %{scalars} 1.01 1 2>&1 | FileCheck %s --check-prefix=DROPOUT
// RUN: not %{scalars} nan 1 2>&1 | FileCheck %s --check-prefix=DROPOUT
// RUN: not %{scalars} 0.5 0 2>&1 | FileCheck %s --check-prefix=TAU

// DEFINE: %{capped} = attn-run %s --target cpu --entry capped --input _
// RUN: %{capped} 30
// RUN: not %{capped} 0 2>&1 | FileCheck %s --check-prefix=SOFTCAP
// RUN: not %{capped} inf 2>&1 | FileCheck %s --check-prefix=SOFTCAP
// RUN: not %{capped} nan 2>&1 | FileCheck %s --check-prefix=SOFTCAP

// DROPOUT: attn.dense: dropout must be from 0 to 1
// TAU: attn.gumbel_backward: tau must be positive and finite
// SOFTCAP: attn.dense: softcap must be positive and finite

!k = tensor<1x1x64x8xf32>
!index = tensor<1x1x64xi32>
func.func @scalars(%x: !k, %dropout: f32, %tau: f32, %seed: i64, %index: !index) -> !k {
  %out = attn.dense ins(%x, %x, %x : !k, !k, !k) dropout(%dropout) seed(%seed : i64)
      outs(%x : !k) -> !k
  %d:3 = attn.gumbel_backward ins(%x, %x, %x : !k, !k, !k) saved(%index : !index)
      grads(%out : !k) tau(%tau) outs(%x, %x, %x : !k, !k, !k) -> !k, !k, !k
  return %d#0 : !k
}

func.func @capped(%x: !k, %cap: f32) -> !k {
  %out = attn.dense ins(%x, %x, %x : !k, !k, !k) softcap(%cap) outs(%x : !k) -> !k
  return %out : !k
}
