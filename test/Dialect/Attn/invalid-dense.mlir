// The rules on attn.dense's options.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x500x64xf16>
func.func @causal_without_align(%x: !x, %k: !k) {
  // expected-error @below {{causal, a window and slopes need align unless q and k have the same length, but axis 2 of k is 500 and axis 2 of q is 300}}
  %0 = attn.dense ins(%x, %k, %k : !x, !k, !k) causal outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x500x64xf16>
func.func @window_without_align(%x: !x, %k: !k, %n: index) {
  // expected-error @below {{causal, a window and slopes need align unless q and k have the same length}}
  %0 = attn.dense ins(%x, %k, %k : !x, !k, !k) left(%n) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x500x64xf16>
!slopes = tensor<4xf32>
func.func @slopes_without_align(%x: !x, %k: !k, %slopes: !slopes) {
  // expected-error @below {{causal, a window and slopes need align unless q and k have the same length}}
  %0 = attn.dense ins(%x, %k, %k : !x, !k, !k) slopes(%slopes : !slopes) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @unknown_alignment(%x: !x) {
  // expected-error @below {{invalid align attribute specification: "center"}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) align("center") outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!bias = tensor<1x1x300x300xbf16>
func.func @bias_type(%x: !x, %bias: !bias) {
  // expected-error @below {{bias must be f32 or of q's type, but is 'bf16'}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) bias(%bias : !bias) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!bias = tensor<1x2x300x300xf16>
func.func @bias_heads(%x: !x, %bias: !bias) {
  // expected-error @below {{axis 1 of bias must be 1 or the number of heads of q, but axis 1 of bias is 2 and axis 1 of q is 4}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) bias(%bias : !bias) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!mask = tensor<1x1x300x299xi1>
func.func @mask_keys(%x: !x, %mask: !mask) {
  // expected-error @below {{axis 3 of mask must be 1 or the length of k, but axis 3 of mask is 299 and axis 2 of k is 300}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) mask(%mask : !mask) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!mask = tensor<1x1x300x300xi8>
func.func @mask_type(%x: !x, %mask: !mask) {
  // expected-error @below {{must be 4-D tensor or memref of 1-bit signless integer, but got 'tensor<1x1x300x300xi8>'}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) mask(%mask : !mask) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!slopes = tensor<2xf32>
func.func @slopes_heads(%x: !x, %slopes: !slopes) {
  // expected-error @below {{q and slopes must have the same number of heads, but axis 0 of slopes is 2 and axis 1 of q is 4}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) slopes(%slopes : !slopes) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!sink = tensor<1x4xf32>
func.func @sink_batch(%x: !x, %sink: !sink) {
  // expected-error @below {{q and sink must have the same batch size, but axis 0 of sink is 1 and axis 0 of q is 2}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) sink(%sink : !sink) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!sink = tensor<f32>
func.func @sink_rank(%x: !x, %sink: !sink) {
  // expected-error @below {{must be 1-D or 2-D tensor or memref of 32-bit float, but got 'tensor<f32>'}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) sink(%sink : !sink) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @dropout_without_seed(%x: !x, %f: f32) {
  // expected-error @below {{dropout needs seed}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) dropout(%f) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @seed_without_dropout(%x: !x, %seed: i64) {
  // expected-error @below {{seed needs dropout}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) seed(%seed : i64) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!short = tensor<i32>
func.func @seed_type(%x: !x, %f: f32, %short: !short) {
  // expected-error @below {{must be 64-bit signless integer or 0-D tensor or memref of 64-bit signless integer, but got 'tensor<i32>'}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) dropout(%f) seed(%short : !short)
      outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x500x64xf16>
!lse = tensor<2x4x300xf32>
func.func @backward_without_align(%x: !x, %k: !k, %lse: !lse) {
  // expected-error @below {{causal, a window and slopes need align unless q and k have the same length}}
  %0:3 = attn.dense_backward ins(%x, %k, %k : !x, !k, !k)
      saved(%x, %lse : !x, !lse) grads(%x : !x) causal
      outs(%x, %k, %k : !x, !k, !k) -> !x, !k, !k
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @backward_without_seed(%x: !x, %lse: !lse, %f: f32) {
  // expected-error @below {{dropout needs seed}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) dropout(%f)
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!heads = tensor<4xf32>
func.func @gradient_of_no_bias(%x: !x, %lse: !lse, %heads: !heads) {
  // expected-error @below {{bias_grad needs bias}}
  %0:4 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) bias_grad
      outs(%x, %x, %x, %heads : !x, !x, !x, !heads) -> !x, !x, !x, !heads
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!heads = tensor<4xf32>
func.func @gradient_of_no_slopes(%x: !x, %lse: !lse, %heads: !heads) {
  // expected-error @below {{slopes_grad needs slopes}}
  %0:4 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) slopes_grad
      outs(%x, %x, %x, %heads : !x, !x, !x, !heads) -> !x, !x, !x, !heads
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!heads = tensor<4xf32>
func.func @gradient_of_no_sink(%x: !x, %lse: !lse, %heads: !heads) {
  // expected-error @below {{sink_grad needs sink}}
  %0:4 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) sink_grad
      outs(%x, %x, %x, %heads : !x, !x, !x, !heads) -> !x, !x, !x, !heads
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!heads = tensor<4xf32>
func.func @no_output_for_sink(%x: !x, %lse: !lse, %heads: !heads) {
  // expected-error @below {{outs must be the gradients of q, k, v, sink, but there are 3}}
  %0:3 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) sink(%heads : !heads) sink_grad
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!bias = tensor<1x4x300x300xf32>
!full = tensor<2x4x300x300xf32>
func.func @bias_gradient_not_broadcast(%x: !x, %lse: !lse, %bias: !bias, %full: !full) {
  // expected-error @below {{bias and the gradient of bias must have the same size, but axis 0 of the gradient of bias is 2 and axis 0 of bias is 1}}
  %0:4 = attn.dense_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) bias(%bias : !bias) bias_grad
      outs(%x, %x, %x, %full : !x, !x, !x, !full) -> !x, !x, !x, !full
  return
}
