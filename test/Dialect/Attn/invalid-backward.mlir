// The rules that the backward ops share.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!x = tensor<2x4x300x64xf16>
func.func @nothing_but_out_saved(%x: !x) {
  // expected-error @below {{saved must be out, lse, but there are 1}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x : !x) grads(%x : !x) outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @three_grads(%x: !x, %lse: !lse) {
  // expected-error @below {{grads must be the gradient of out and, optionally, that of lse, but there are 3}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x, %lse, %lse : !x, !lse, !lse)
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @two_outputs(%x: !x, %lse: !lse) {
  // expected-error @below {{outs must be the gradients of q, k, v, but there are 2}}
  %0:2 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) outs(%x, %x : !x, !x) -> !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @saved_out_type(%x: !x, %lse: !lse) {
  // expected-error @below {{out must have rank 4 and element type 'f16', but is 'tensor<2x4x300xf32>'}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%lse, %x : !lse, !x) grads(%x : !x) outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!index = tensor<2x4x300xi32>
func.func @saved_lse_type(%x: !x, %index: !index) {
  // expected-error @below {{lse must have rank 3 and element type 'f32', but is 'tensor<2x4x300xi32>'}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %index : !x, !index) grads(%x : !x) outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!wide = tensor<2x4x300x64xf32>
func.func @out_gradient_type(%x: !x, %lse: !lse, %wide: !wide) {
  // expected-error @below {{the gradient of out must have rank 4 and element type 'f16', but is 'tensor<2x4x300x64xf32>'}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%wide : !wide) outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!k = tensor<2x4x500x64xf16>
func.func @out_gradient_size(%x: !x, %lse: !lse, %k: !k) {
  // expected-error @below {{q and the gradient of out must have the same length, but axis 2 of the gradient of out is 500 and axis 2 of q is 300}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%k : !k) outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!few = tensor<1x4x300xf32>
func.func @lse_gradient_size(%x: !x, %lse: !lse, %few: !few) {
  // expected-error @below {{q and the gradient of lse must have the same batch size, but axis 0 of the gradient of lse is 1 and axis 0 of q is 2}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x, %few : !x, !few)
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!wide = tensor<2x4x300x64xf32>
func.func @gradient_type(%x: !x, %lse: !lse, %wide: !wide) {
  // expected-error @below {{the gradient of v must have rank 4 and element type 'f16', but is 'tensor<2x4x300x64xf32>'}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) outs(%x, %x, %wide : !x, !x, !wide) -> !x, !x, !wide
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x500x64xf16>
!lse = tensor<2x4x300xf32>
func.func @gradient_size(%x: !x, %k: !k, %lse: !lse) {
  // expected-error @below {{k and the gradient of k must have the same size, but axis 2 of the gradient of k is 300 and axis 2 of k is 500}}
  %0:3 = attn.dense_backward ins(%x, %k, %k : !x, !k, !k)
      saved(%x, %lse : !x, !lse) grads(%x : !x) outs(%x, %x, %k : !x, !x, !k) -> !x, !x, !k
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!buffer = memref<2x4x300xf32>
func.func @one_buffer(%x: !x, %buffer: !buffer) {
  // expected-error @below {{takes tensors or memrefs, but not both}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %buffer : !x, !buffer) grads(%x : !x) outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}
