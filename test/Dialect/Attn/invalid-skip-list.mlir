// The rules on attn.skip_list's lists and options.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!x = tensor<2x4x300x64xf16>
func.func @no_write_list(%x: !x) {
  // expected-error @below {{outs must be out, the write list and, optionally, lse, but there are 1}}
  %0 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) outs(%x : !x) -> !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi32>
func.func @write_list_type(%x: !x, %list: !list) {
  // expected-error @below {{the write list must have rank 4 and element type 'i16', but is 'tensor<2x4x3x5xi32>'}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x)
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x2x5xi16>
func.func @write_list_rows(%x: !x, %list: !list) {
  // expected-error @below {{the write list must have a row for every 128 queries, but axis 2 of the write list is 2 and axis 2 of q is 300}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x)
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
!read = tensor<2x4x3x3xi16>
func.func @read_list_width(%x: !x, %list: !list, %read: !read) {
  // expected-error @below {{a row of the read list must hold 2 values, and 1 for every 128 keys, but axis 3 of the read list is 3 and axis 2 of k is 300}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) read(%read : !read)
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
!read = tensor<2x1x3x5xi16>
func.func @read_list_heads(%x: !x, %list: !list, %read: !read) {
  // expected-error @below {{q and the read list must have the same number of heads, but axis 1 of the read list is 1 and axis 1 of q is 4}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) read(%read : !read)
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
func.func @list_for_another_tile(%x: !x, %list: !list) {
  // expected-error @below {{a row of the write list must hold 2 values, and 1 for every 256 keys}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) tile([128, 256])
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
func.func @small_tile(%x: !x, %list: !list) {
  // expected-error @below {{tile must be two multiples of 128, up to 4096, but is [64, 128]}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) tile([64, 128])
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
func.func @large_tile(%x: !x, %list: !list) {
  // expected-error @below {{tile must be two multiples of 128, up to 4096, but is [128, 4224]}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) tile([128, 4224])
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
func.func @empty_tile(%x: !x, %list: !list) {
  // expected-error @below {{tile must be two multiples of 128, up to 4096, but is [0, 128]}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) tile([0, 128])
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
func.func @tile_of_one_size(%x: !x, %list: !list) {
  // expected-error @below {{tile must be two multiples of 128, up to 4096, but is [128]}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) tile([128])
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
!k = tensor<2x4x4193921x64xf16>
func.func @more_tiles_than_an_i16_counts(%x: !x, %list: !list, %k: !k) {
  // expected-error @below {{the length of k must be from 0 to 4193920, but axis 2 of k is 4193921}}
  %0:2 = attn.skip_list ins(%x, %k, %k : !x, !k, !k)
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
!k = tensor<2x4x301x64xf16>
func.func @causal_rectangle(%x: !x, %list: !list, %k: !k) {
  // expected-error @below {{causal needs q and k to have the same length, but axis 2 of k is 301 and axis 2 of q is 300}}
  %0:2 = attn.skip_list ins(%x, %k, %k : !x, !k, !k) causal
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
func.func @half_a_range(%x: !x, %list: !list, %n: index) {
  // expected-error @below {{must_keep takes pairs of a start and an end, but has 3 values}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) must_keep(%n, %n, %n)
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!list = tensor<2x4x3x5xi16>
!threshold = tensor<1xf32>
func.func @threshold_rank(%x: !x, %list: !list, %threshold: !threshold) {
  // expected-error @below {{must be 32-bit float or 0-D tensor or memref of 32-bit float, but got 'tensor<1xf32>'}}
  %0:2 = attn.skip_list ins(%x, %x, %x : !x, !x, !x) threshold(%threshold : !threshold)
      outs(%x, %list : !x, !list) -> !x, !list
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
!list = tensor<2x4x3x3xi16>
func.func @backward_list_width(%x: !x, %lse: !lse, %list: !list) {
  // expected-error @below {{a row of the read list must hold 2 values, and 1 for every 128 keys, but axis 3 of the read list is 3}}
  %0:3 = attn.skip_list_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) read(%list : !list)
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}

// -----

!x = tensor<2x4x300x64xf16>
!lse = tensor<2x4x300xf32>
func.func @backward_odd_tile(%x: !x, %lse: !lse) {
  // expected-error @below {{tile must be two multiples of 128, up to 4096, but is [128]}}
  %0:3 = attn.skip_list_backward ins(%x, %x, %x : !x, !x, !x)
      saved(%x, %lse : !x, !lse) grads(%x : !x) tile([128])
      outs(%x, %x, %x : !x, !x, !x) -> !x, !x, !x
  return
}
