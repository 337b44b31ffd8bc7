// The rules on attn.gumbel, its backward and its noise.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!x = tensor<2x4x300x64xf16>
func.func @noise_without_seed(%x: !x, %f: f32) {
  // expected-error @below {{noise needs seed}}
  %0 = attn.gumbel ins(%x, %x, %x : !x, !x, !x) noise(%f) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!index = tensor<2x4x300xi32>
func.func @three_outputs(%x: !x, %index: !index) {
  // expected-error @below {{outs must be out and, optionally, the index, but there are 3}}
  %0:3 = attn.gumbel ins(%x, %x, %x : !x, !x, !x)
      outs(%x, %index, %index : !x, !index, !index) -> !x, !index, !index
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @lse_for_index(%x: !x, %lse: !lse) {
  // expected-error @below {{the index must have rank 3 and element type 'i32', but is 'tensor<2x4x300xf32>'}}
  %0:2 = attn.gumbel ins(%x, %x, %x : !x, !x, !x) outs(%x, %lse : !x, !lse) -> !x, !lse
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!long = tensor<2x4x500xi32>
func.func @index_size(%x: !x, %long: !long) {
  // expected-error @below {{q and the index must have the same length, but axis 2 of the index is 500 and axis 2 of q is 300}}
  %0:2 = attn.gumbel ins(%x, %x, %x : !x, !x, !x) outs(%x, %long : !x, !long) -> !x, !long
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x500x64xf16>
func.func @causal_without_align(%x: !x, %k: !k) {
  // expected-error @below {{causal and slopes need align unless q and k have the same length, but axis 2 of k is 500 and axis 2 of q is 300}}
  %0 = attn.gumbel ins(%x, %k, %k : !x, !k, !k) causal outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x500x64xf16>
!heads = tensor<4xf32>
func.func @slopes_without_align(%x: !x, %k: !k, %heads: !heads) {
  // expected-error @below {{causal and slopes need align}}
  %0 = attn.gumbel ins(%x, %k, %k : !x, !k, !k) slopes(%heads : !heads) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!heads = tensor<3xf32>
func.func @slopes_size(%x: !x, %heads: !heads) {
  // expected-error @below {{q and slopes must have the same number of heads, but axis 0 of slopes is 3 and axis 1 of q is 4}}
  %0 = attn.gumbel ins(%x, %x, %x : !x, !x, !x) slopes(%heads : !heads) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!index = tensor<2x4x300xi32>
func.func @out_saved(%x: !x, %index: !index) {
  // expected-error @below {{saved must be the index, but there are 2}}
  %0:3 = attn.gumbel_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %index : !x, !index) grads(%x : !x) outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!index = tensor<2x4x300xi32>
!lse = tensor<2x4x300xf32>
func.func @lse_gradient(%x: !x, %index: !index, %lse: !lse) {
  // expected-error @below {{grads must be the gradient of out, but there are 2}}
  %0:3 = attn.gumbel_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%index : !index) grads(%x, %lse : !x, !lse) outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!index = tensor<2x4x300xi32>
!heads = tensor<4xf32>
func.func @gradient_of_no_slopes(%x: !x, %index: !index, %heads: !heads) {
  // expected-error @below {{slopes_grad needs slopes}}
  %0:4 = attn.gumbel_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%index : !index) grads(%x : !x) slopes_grad
      outs(%x, %x, %x, %heads : !x, !x, !x, !heads) -> !x, !x, !x, !heads
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!index = tensor<2x4x300xi32>
func.func @backward_without_seed(%x: !x, %index: !index, %f: f32) {
  // expected-error @below {{noise needs seed}}
  %0:3 = attn.gumbel_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%index : !index) grads(%x : !x) noise(%f)
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!g = tensor<2x4x8x8xf32>
func.func @two_noises(%seed: i64, %g: !g) {
  // expected-error @below {{outs must be the noise, but there are 2}}
  %0:2 = attn.gumbel_noise seed(%seed : i64) outs(%g, %g : !g, !g) -> !g, !g
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @noise_type(%seed: i64, %x: !x) {
  // expected-error @below {{the noise must have rank 4 and element type 'f32', but is 'tensor<2x4x300x64xf16>'}}
  %0 = attn.gumbel_noise seed(%seed : i64) outs(%x : !x) -> !x
  return
}

// -----

!g = tensor<1x1x1x536870913xf32>
func.func @noise_size(%seed: i64, %g: !g) {
  // expected-error @below {{the length of the noise must be from 0 to 536870912, but axis 3 of the noise is 536870913}}
  %0 = attn.gumbel_noise seed(%seed : i64) outs(%g : !g) -> !g
  return
}
