// The rules on attn.merge.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!x = tensor<3x8xf16>
!l = tensor<3xf32>
func.func @missing_lse(%x: !x, %l: !l) {
  // expected-error @below {{needs at least one part, and an lse for each, but has 2 parts and 1 lses}}
  %0 = attn.merge parts(%x, %x : !x, !x) lses(%l : !l) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
func.func @no_parts(%x: !x, %l: !l) {
  // expected-error @below {{needs at least one part, and an lse for each, but has 0 parts and 0 lses}}
  %0 = "attn.merge"(%x) <{operandSegmentSizes = array<i32: 0, 0, 1>}> ({}) : (!x) -> !x
  return
}

// -----

!x = tensor<3x8xi32>
!l = tensor<3xf32>
func.func @integers(%x: !x, %l: !l) {
  // expected-error @below {{out must be bf16, f16 or f32, with at least one axis, but is 'tensor<3x8xi32>'}}
  %0 = attn.merge parts(%x : !x) lses(%l : !l) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<f16>
!l = tensor<3xf32>
func.func @no_axis(%x: !x, %l: !l) {
  // expected-error @below {{out must be bf16, f16 or f32, with at least one axis, but is 'tensor<f16>'}}
  %0 = attn.merge parts(%x : !x) lses(%l : !l) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
!y = tensor<3x8xf32>
func.func @part_type(%x: !x, %l: !l, %y: !y) {
  // expected-error @below {{part 1 must have rank 2 and element type 'f16', but is 'tensor<3x8xf32>'}}
  %0 = attn.merge parts(%x, %y : !x, !y) lses(%l, %l : !l, !l) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
!y = tensor<3x4xf16>
func.func @part_size(%x: !x, %l: !l, %y: !y) {
  // expected-error @below {{out and part 1 must have the same size, but axis 1 of part 1 is 4 and axis 1 of out is 8}}
  %0 = attn.merge parts(%x, %y : !x, !y) lses(%l, %l : !l, !l) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3x1xf32>
func.func @lse_rank(%x: !x, %l: !l) {
  // expected-error @below {{lse 0 must have rank 1 and element type 'f32', but is 'tensor<3x1xf32>'}}
  %0 = attn.merge parts(%x : !x) lses(%l : !l) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<4xf32>
func.func @lse_size(%x: !x, %l: !l) {
  // expected-error @below {{out and lse 0 must have the same size, but axis 0 of lse 0 is 4 and axis 0 of out is 3}}
  %0 = attn.merge parts(%x : !x) lses(%l : !l) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
!m = tensor<3xf16>
func.func @merged_lse_type(%x: !x, %l: !l, %m: !m) {
  // expected-error @below {{lse must have rank 1 and element type 'f32', but is 'tensor<3xf16>'}}
  %0:2 = attn.merge parts(%x : !x) lses(%l : !l) outs(%x, %m : !x, !m) -> !x, !m
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
!m = tensor<2xf32>
func.func @merged_lse_size(%x: !x, %l: !l, %m: !m) {
  // expected-error @below {{out and lse must have the same size, but axis 0 of lse is 2 and axis 0 of out is 3}}
  %0:2 = attn.merge parts(%x : !x) lses(%l : !l) outs(%x, %m : !x, !m) -> !x, !m
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
func.func @three_grads(%x: !x, %l: !l) {
  // expected-error @below {{grads must be the gradient of out and, optionally, that of lse, but there are 3}}
  %0:2 = attn.merge_backward parts(%x : !x) lses(%l : !l)
      grads(%x, %l, %l : !x, !l, !l) outs(%x, %l : !x, !l) -> !x, !l
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
func.func @no_output_for_lse(%x: !x, %l: !l) {
  // expected-error @below {{outs must be the gradients of part 0, lse 0, but there are 1}}
  %0 = attn.merge_backward parts(%x : !x) lses(%l : !l)
      grads(%x : !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
func.func @gradients_in_pairs(%x: !x, %l: !l) {
  // expected-error @below {{the gradient of part 1 must have rank 2 and element type 'f16', but is 'tensor<3xf32>'}}
  %0:4 = attn.merge_backward parts(%x, %x : !x, !x) lses(%l, %l : !l, !l)
      grads(%x : !x) outs(%x, %l, %x, %l : !x, !l, !x, !l) -> !x, !l, !x, !l
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
!narrow = tensor<3x4xf16>
func.func @out_gradient_size(%x: !x, %l: !l, %narrow: !narrow) {
  // expected-error @below {{the gradient of out and part 0 must have the same size, but axis 1 of part 0 is 8 and axis 1 of the gradient of out is 4}}
  %0:2 = attn.merge_backward parts(%x : !x) lses(%l : !l)
      grads(%narrow : !narrow) outs(%x, %l : !x, !l) -> !x, !l
  return
}

// -----

!x = tensor<3x8xf16>
!l = tensor<3xf32>
!few = tensor<2xf32>
func.func @lse_gradient_size(%x: !x, %l: !l, %few: !few) {
  // expected-error @below {{lse 0 and the gradient of lse 0 must have the same size, but axis 0 of the gradient of lse 0 is 2 and axis 0 of lse 0 is 3}}
  %0:2 = attn.merge_backward parts(%x : !x) lses(%l : !l)
      grads(%x : !x) outs(%x, %few : !x, !few) -> !x, !few
  return
}
