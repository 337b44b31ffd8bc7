// The rules on q, k, v, out and lse, which attn.dense, attn.skip_list and
// attn.online share.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!x = tensor<2x4x300x64xf16>
!q = tensor<4x300x64xf16>
func.func @rank(%x: !x, %q: !q) {
  // expected-error @below {{operand #0 must be 4-D tensor or memref of bfloat16 type or 16-bit float or 32-bit float, but got 'tensor<4x300x64xf16>'}}
  %0 = attn.dense ins(%q, %x, %x : !q, !x, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!q = tensor<2x4x300x64xf64>
func.func @element(%x: !x, %q: !q) {
  // expected-error @below {{but got 'tensor<2x4x300x64xf64>'}}
  %0 = attn.dense ins(%q, %x, %x : !q, !x, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x300x64xbf16>
func.func @key_type(%x: !x, %k: !k) {
  // expected-error @below {{k must have rank 4 and element type 'f16', but is 'tensor<2x4x300x64xbf16>'}}
  %0 = attn.dense ins(%x, %k, %x : !x, !k, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!v = tensor<2x4x300x64xf32>
func.func @value_type(%x: !x, %v: !v) {
  // expected-error @below {{v must have rank 4 and element type 'f16', but is 'tensor<2x4x300x64xf32>'}}
  %0 = attn.dense ins(%x, %x, %v : !x, !x, !v) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!out = tensor<2x300x256xf16>
func.func @out_rank(%x: !x, %out: !out) {
  // expected-error @below {{out must have rank 4 and element type 'f16', but is 'tensor<2x300x256xf16>'}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) outs(%out : !out) -> !out
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf16>
func.func @lse_type(%x: !x, %lse: !lse) {
  // expected-error @below {{lse must have rank 3 and element type 'f32', but is 'tensor<2x4x300xf16>'}}
  %0:2 = attn.dense ins(%x, %x, %x : !x, !x, !x) outs(%x, %lse : !x, !lse) -> !x, !lse
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @three_outputs(%x: !x) {
  // expected-error @below {{outs must be out and, optionally, lse, but there are 3}}
  %0:3 = attn.dense ins(%x, %x, %x : !x, !x, !x) outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!out = memref<2x4x300x64xf16>
func.func @tensors_and_buffers(%x: !x, %out: !out) {
  // expected-error @below {{takes tensors or memrefs, but not both}}
  attn.dense ins(%x, %x, %x : !x, !x, !x) outs(%out : !out)
  return
}

// -----

!x = tensor<2x4x300x64xf16>
func.func @no_result(%x: !x) {
  // expected-error @below {{expected the number of tensor results (0) to be equal to the number of output tensors (1)}}
  attn.dense ins(%x, %x, %x : !x, !x, !x) outs(%x : !x)
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!q = tensor<2x4x300x257xf16>
func.func @wide_queries(%x: !x, %q: !q) {
  // expected-error @below {{the head size of q must be from 1 to 256, but axis 3 of q is 257}}
  %0 = attn.dense ins(%q, %x, %x : !q, !x, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!v = tensor<2x4x300x0xf16>
func.func @empty_values(%x: !x, %v: !v) {
  // expected-error @below {{the head size of v must be from 1 to 256, but axis 3 of v is 0}}
  %0 = attn.dense ins(%x, %x, %v : !x, !x, !v) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!q = tensor<536870913x4x300x64xf16>
func.func @large_batch(%x: !x, %q: !q) {
  // expected-error @below {{the batch size of q must be from 0 to 536870912, but axis 0 of q is 536870913}}
  %0 = attn.dense ins(%q, %x, %x : !q, !x, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x536870913x64xf16>
func.func @long_keys(%x: !x, %k: !k) {
  // expected-error @below {{the length of k must be from 0 to 536870912, but axis 2 of k is 536870913}}
  %0 = attn.dense ins(%x, %k, %x : !x, !k, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<1x4x300x64xf16>
func.func @key_batch(%x: !x, %k: !k) {
  // expected-error @below {{q and k must have the same batch size, but axis 0 of k is 1 and axis 0 of q is 2}}
  %0 = attn.dense ins(%x, %k, %x : !x, !k, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x4x300x32xf16>
func.func @key_head_size(%x: !x, %k: !k) {
  // expected-error @below {{q and k must have the same head size, but axis 3 of k is 32 and axis 3 of q is 64}}
  %0 = attn.dense ins(%x, %k, %x : !x, !k, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x3x300x64xf16>
func.func @uneven_groups(%x: !x, %k: !k) {
  // expected-error @below {{the heads of k must divide those of q, but axis 1 of k is 3 and axis 1 of q is 4}}
  %0 = attn.dense ins(%x, %k, %x : !x, !k, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!k = tensor<2x0x300x64xf16>
func.func @no_key_heads(%x: !x, %k: !k) {
  // expected-error @below {{the heads of k must divide those of q, but axis 1 of k is 0 and axis 1 of q is 4}}
  %0 = attn.dense ins(%x, %k, %x : !x, !k, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!v = tensor<2x2x300x64xf16>
func.func @value_heads(%x: !x, %v: !v) {
  // expected-error @below {{k and v must have the same number of heads, but axis 1 of v is 2 and axis 1 of k is 4}}
  %0 = attn.dense ins(%x, %x, %v : !x, !x, !v) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!v = tensor<?x?x299x64xf16>
func.func @value_length(%x: !x, %v: !v) {
  // expected-error @below {{k and v must have the same length, but axis 2 of v is 299 and axis 2 of k is 300}}
  %0 = attn.dense ins(%x, %x, %v : !x, !x, !v) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!out = tensor<2x4x301x64xf16>
func.func @out_length(%x: !x, %out: !out) {
  // expected-error @below {{q and out must have the same length, but axis 2 of out is 301 and axis 2 of q is 300}}
  %0 = attn.dense ins(%x, %x, %x : !x, !x, !x) outs(%out : !out) -> !out
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!v = tensor<2x4x300x32xf16>
func.func @out_head_size(%x: !x, %v: !v) {
  // expected-error @below {{v and out must have the same head size, but axis 3 of out is 64 and axis 3 of v is 32}}
  %0 = attn.dense ins(%x, %x, %v : !x, !x, !v) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x300x4xf32>
func.func @lse_shape(%x: !x, %lse: !lse) {
  // expected-error @below {{q and lse must have the same number of heads, but axis 1 of lse is 300 and axis 1 of q is 4}}
  %0:2 = attn.dense ins(%x, %x, %x : !x, !x, !x) outs(%x, %lse : !x, !lse) -> !x, !lse
  return
}
