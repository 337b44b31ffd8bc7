// The rules on attn.neighborhood, its backward, and the grid form of attn.online.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!x = tensor<2x4x300x64xf16>
func.func @no_axis(%x: !x, %n: index) {
  // expected-error @below {{grid must have 1 to 3 axes, but has 0}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid() kernel [] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @four_axes(%x: !x, %n: index) {
  // expected-error @below {{grid must have 1 to 3 axes, but has 4}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n, %n, %n) kernel [1, 1, 1, 1] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @kernel_axes(%x: !x, %n: index) {
  // expected-error @below {{kernel must have a value for each of the grid's 2 axes, but has 1}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @stride_axes(%x: !x, %n: index) {
  // expected-error @below {{stride must have a value for each of the grid's 2 axes, but has 3}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] stride [1, 1, 1] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @dilation_axes(%x: !x, %n: index) {
  // expected-error @below {{dilation must have a value for each of the grid's 2 axes, but has 1}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] dilation [2] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @causal_axes(%x: !x, %n: index) {
  // expected-error @below {{causal must have a value for each of the grid's 2 axes, but has 1}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] causal [true] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @empty_kernel(%x: !x, %n: index) {
  // expected-error @below {{kernel must be from 1 to 2^29, but is 0 on axis 1}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 0] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @huge_kernel(%x: !x, %n: index) {
  // expected-error @below {{kernel must be from 1 to 2^29, but is 536870913 on axis 0}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n) kernel [536870913] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @no_stride(%x: !x, %n: index) {
  // expected-error @below {{stride must be from 1 to the kernel, 3, but is 0 on axis 0}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] stride [0, 1] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @stride_past_kernel(%x: !x, %n: index) {
  // expected-error @below {{stride must be from 1 to the kernel, 7, but is 8 on axis 1}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] stride [3, 8] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @no_dilation(%x: !x, %n: index) {
  // expected-error @below {{dilation must be from 1 to 2^20, but is 0 on axis 0}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] dilation [0, 1] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @huge_dilation(%x: !x, %n: index) {
  // expected-error @below {{dilation must be from 1 to 2^20, but is 1048577 on axis 1}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] dilation [1, 1048577] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @window_past_axis(%x: !x, %n: index) {
  %c20 = arith.constant 20 : index
  // expected-error @below {{kernel 7 with dilation 4 needs 28 tokens on axis 1, which has 20}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %c20) kernel [3, 7] dilation [1, 4] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x500x64xf16>
func.func @other_length(%x: !x, %n: index, %k: !k) {
  // expected-error @below {{q and k must have the same length, but axis 2 of k is 500 and axis 2 of q is 300}}
  %0 = attn.neighborhood ins(%x, %k, %k : !x, !k, !k)
      grid(%n, %n) kernel [3, 7] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!bias = tensor<4x5x13xf32>
func.func @bias_with_stride(%x: !x, %n: index, %bias: !bias) {
  // expected-error @below {{position_bias needs stride 1, but axis 1 has 2}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] position_bias(%bias : !bias) stride [1, 2] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!bias = tensor<4x5xf32>
func.func @bias_rank(%x: !x, %n: index, %bias: !bias) {
  // expected-error @below {{position_bias must have rank 3 and element type 'f32', but is 'tensor<4x5xf32>'}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] position_bias(%bias : !bias) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!bias = tensor<4x5x13xbf16>
func.func @bias_type(%x: !x, %n: index, %bias: !bias) {
  // expected-error @below {{position_bias must have rank 3 and element type 'f16', but is 'tensor<4x5x13xbf16>'}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] position_bias(%bias : !bias) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!bias = tensor<2x5x13xf16>
func.func @bias_heads(%x: !x, %n: index, %bias: !bias) {
  // expected-error @below {{q and position_bias must have the same number of heads, but axis 0 of position_bias is 2 and axis 1 of q is 4}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] position_bias(%bias : !bias) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!bias = tensor<4x5x7xf32>
func.func @bias_size(%x: !x, %n: index, %bias: !bias) {
  // expected-error @below {{kernel 7 needs a position_bias of 13 values for axis 1, but axis 2 of position_bias is 7}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] position_bias(%bias : !bias) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @extra_k_alone(%x: !x, %n: index) {
  // expected-error @below {{extra_k needs extra_v}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] extra_k(%x : !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @extra_v_alone(%x: !x, %n: index) {
  // expected-error @below {{extra_v needs extra_k}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] extra_v(%x : !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!keys = tensor<2x4x9x64xf32>
!values = tensor<2x4x9x64xf16>
func.func @extra_k_type(%x: !x, %n: index, %keys: !keys, %values: !values) {
  // expected-error @below {{extra_k must have rank 4 and element type 'f16', but is 'tensor<2x4x9x64xf32>'}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] extra_k(%keys : !keys) extra_v(%values : !values)
      outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!keys = tensor<2x4x9x64xf16>
!values = tensor<2x4x9x64xbf16>
func.func @extra_v_type(%x: !x, %n: index, %keys: !keys, %values: !values) {
  // expected-error @below {{extra_v must have rank 4 and element type 'f16', but is 'tensor<2x4x9x64xbf16>'}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] extra_k(%keys : !keys) extra_v(%values : !values)
      outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!keys = tensor<1x4x9x64xf16>
!values = tensor<2x4x9x64xf16>
func.func @extra_batch(%x: !x, %n: index, %keys: !keys, %values: !values) {
  // expected-error @below {{k and extra_k must have the same batch size, but axis 0 of extra_k is 1 and axis 0 of k is 2}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] extra_k(%keys : !keys) extra_v(%values : !values)
      outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!keys = tensor<2x4x9x64xf16>
!values = tensor<2x2x9x64xf16>
func.func @extra_heads(%x: !x, %n: index, %keys: !keys, %values: !values) {
  // expected-error @below {{v and extra_v must have the same number of heads, but axis 1 of extra_v is 2 and axis 1 of v is 4}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] extra_k(%keys : !keys) extra_v(%values : !values)
      outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!keys = tensor<2x4x9x32xf16>
!values = tensor<2x4x9x64xf16>
func.func @extra_head_size(%x: !x, %n: index, %keys: !keys, %values: !values) {
  // expected-error @below {{k and extra_k must have the same head size, but axis 3 of extra_k is 32 and axis 3 of k is 64}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] extra_k(%keys : !keys) extra_v(%values : !values)
      outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!keys = tensor<2x4x9x64xf16>
!values = tensor<2x4x8x64xf16>
func.func @extra_lengths(%x: !x, %n: index, %keys: !keys, %values: !values) {
  // expected-error @below {{extra_k and extra_v must have the same length, but axis 2 of extra_v is 8 and axis 2 of extra_k is 9}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] extra_k(%keys : !keys) extra_v(%values : !values)
      outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!keys = tensor<2x4x536870913x64xf16>
!values = tensor<2x4x?x64xf16>
func.func @extra_too_long(%x: !x, %n: index, %keys: !keys, %values: !values) {
  // expected-error @below {{the length of extra_k must be from 0 to 536870912, but axis 2 of extra_k is 536870913}}
  %0 = attn.neighborhood ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) kernel [3, 7] extra_k(%keys : !keys) extra_v(%values : !values)
      outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @backward_checks_the_window(%x: !x, %n: index, %lse: !lse) {
  // expected-error @below {{stride must be from 1 to the kernel, 3, but is 4 on axis 0}}
  %0:3 = attn.neighborhood_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x)
      grid(%n, %n) kernel [3, 7] stride [4, 1]
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @gradient_without_bias(%x: !x, %n: index, %lse: !lse) {
  // expected-error @below {{position_bias_grad needs position_bias}}
  %0:3 = attn.neighborhood_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x)
      grid(%n, %n) kernel [3, 7] position_bias_grad
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @missing_extra_gradients(%x: !x, %n: index, %lse: !lse) {
  // expected-error @below {{outs must be the gradients of q, k, v, extra_k, extra_v, but there are 3}}
  %0:3 = attn.neighborhood_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x)
      grid(%n, %n) kernel [3, 7] extra_k(%x : !x) extra_v(%x : !x)
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!bias = tensor<4x5x13xf32>
!d = tensor<4x5x12xf32>
func.func @bias_gradient_shape(%x: !x, %n: index, %lse: !lse, %bias: !bias, %d: !d) {
  // expected-error @below {{position_bias and the gradient of position_bias must have the same size, but axis 2 of the gradient of position_bias is 12 and axis 2 of position_bias is 13}}
  %0:4 = attn.neighborhood_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x)
      grid(%n, %n) kernel [3, 7] position_bias(%bias : !bias) position_bias_grad
      outs(%x, %x, %x, %d : !x, !x, !x, !d) -> !x, !x, !x, !d
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @online_four_axes(%x: !x, %n: index) {
  // expected-error @below {{grid must have 1 to 3 axes, but has 4}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n, %n, %n) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @online_dilation_without_grid(%x: !x, %n: index) {
  // expected-error @below {{dilation needs a grid}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x)
      dilation [2] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @online_dilation_axes(%x: !x, %n: index) {
  // expected-error @below {{dilation must have a value for each of the grid's 2 axes, but has 1}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) dilation [2] outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @online_argmax(%x: !x, %n: index) {
  // expected-error @below {{a grid takes no argmax}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x)
      argmax grid(%n) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!table = tensor<2x4x3x4xi32>
func.func @online_table(%x: !x, %n: index, %table: !table) {
  // expected-error @below {{a grid takes no table}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x)
      grid(%n) table(%table : !table) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x500x64xf16>
func.func @online_other_length(%x: !x, %n: index, %k: !k) {
  // expected-error @below {{q and k must have the same length, but axis 2 of k is 500 and axis 2 of q is 300}}
  %0 = attn.online ins(%x, %k, %k : !x, !k, !k)
      grid(%n) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!end = tensor<i32>
func.func @online_visit_reads(%x: !x, %n: index, %end: !end) {
  // expected-error @below {{on a grid, visit must not read a tensor}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x)
      grid(%n) outs(%x : !x) visit {
  ^bb0(%axis: i32, %length: i32, %first: i32, %last: i32):
    %limit = tensor.extract %end[] : !end
    attn.yield %first, %first, %first, %limit : i32, i32, i32, i32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @online_score_without_places(%x: !x, %n: index) {
  // expected-error @below {{score must take ('f32', 'i32', 'i32', 'i32', 'i32', 'i32', 'i32'), but takes ('f32', 'i32', 'i32', 'i32', 'i32')}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x)
      grid(%n) outs(%x : !x) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    attn.yield %s : f32
  } -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @online_weight_without_places(%x: !x, %n: index, %w: f32) {
  // expected-error @below {{weight must take ('i32', 'i32', 'i32', 'i32', 'i32', 'i32', 'i32', 'i32'), but takes ('i32', 'i32', 'i32', 'i32')}}
  %0 = attn.online ins(%x, %x, %x : !x, !x, !x)
      grid(%n, %n) outs(%x : !x) weight {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    attn.yield %w : f32
  } -> !x
  return
}
