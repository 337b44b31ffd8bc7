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
