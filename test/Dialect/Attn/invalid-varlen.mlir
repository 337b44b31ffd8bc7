// The rules on attn.varlen, its backward, and the packed form of attn.online.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
func.func @one_array(%q: !q, %k: !k, %starts: !starts) {
  // expected-error @below {{offsets must be those of the queries, those of the keys, but there are 1}}
  attn.varlen ins(%q, %k, %k : !q, !k, !k) offsets(%starts : !starts) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x300x64xf16>
!k = memref<2x2x200x64xf16>
!starts = memref<4xi32>
func.func @batch(%q: !q, %k: !k, %starts: !starts) {
  // expected-error @below {{packed sequences have a batch size of 1, but axis 0 of q is 2}}
  attn.varlen ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %starts : !starts, !starts)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<0xi32>
func.func @no_offset(%q: !q, %k: !k, %starts: !starts) {
  // expected-error @below {{the size of the queries' offsets must be from 1 to 536870912}}
  attn.varlen ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %starts : !starts, !starts)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
!others = memref<5xi32>
func.func @sequences(%q: !q, %k: !k, %starts: !starts, %others: !others) {
  // expected-error @below {{axis 0 of the keys' offsets is 5 and axis 0 of the queries' offsets is 4}}
  attn.varlen ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %others : !starts, !others)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
func.func @align(%q: !q, %k: !k, %starts: !starts) {
  // expected-error @below {{causal, a window and slopes need align unless q and k have the same length}}
  attn.varlen ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %starts : !starts, !starts) causal
      outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
!sink = memref<4x8xf32>
func.func @sink_rows(%q: !q, %k: !k, %starts: !starts, %sink: !sink) {
  // expected-error @below {{sink must have a row for each sequence, but axis 0 of sink is 4 and axis 0 of offsets is 4}}
  attn.varlen ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %starts : !starts, !starts)
      sink(%sink : !sink) outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
!sink = memref<3x2xf32>
func.func @sink_heads(%q: !q, %k: !k, %starts: !starts, %sink: !sink) {
  // expected-error @below {{q and sink must have the same number of heads, but axis 1 of sink is 2}}
  attn.varlen ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %starts : !starts, !starts)
      sink(%sink : !sink) outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
func.func @dropout(%q: !q, %k: !k, %starts: !starts, %f: f32) {
  // expected-error @below {{dropout needs seed}}
  attn.varlen ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %starts : !starts, !starts) dropout(%f)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!lse = memref<1x8x300xf32>
!starts = memref<4xi32>
func.func @backward_arrays(%q: !q, %k: !k, %lse: !lse, %starts: !starts) {
  // expected-error @below {{offsets must be those of the queries, those of the keys, but there are 3}}
  attn.varlen_backward ins(%q, %k, %k : !q, !k, !k) saved(%q, %lse : !q, !lse) grads(%q : !q)
      offsets(%starts, %starts, %starts : !starts, !starts, !starts) outs(%q, %k, %k : !q, !k, !k)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!lse = memref<1x8x300xf32>
!starts = memref<4xi32>
!sink = memref<3x8xf32>
func.func @backward_sink(%q: !q, %k: !k, %lse: !lse, %starts: !starts, %sink: !sink) {
  // expected-error @below {{sink_grad needs sink}}
  attn.varlen_backward ins(%q, %k, %k : !q, !k, !k) saved(%q, %lse : !q, !lse) grads(%q : !q)
      offsets(%starts, %starts : !starts, !starts) sink_grad
      outs(%q, %k, %k, %sink : !q, !k, !k, !sink)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
func.func @online_arrays(%q: !q, %k: !k, %starts: !starts) {
  // expected-error @below {{offsets must be those of the queries, those of the keys, but there are 1}}
  attn.online ins(%q, %k, %k : !q, !k, !k) offsets(%starts : !starts) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x300x64xf16>
!k = memref<2x2x200x64xf16>
!starts = memref<4xi32>
func.func @online_batch(%q: !q, %k: !k, %starts: !starts) {
  // expected-error @below {{packed sequences have a batch size of 1, but axis 0 of q is 2}}
  attn.online ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %starts : !starts, !starts)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!starts = memref<4xi32>
func.func @online_grid(%q: !q, %starts: !starts, %n: index) {
  // expected-error @below {{a grid takes no offsets}}
  attn.online ins(%q, %q, %q : !q, !q, !q) grid(%n) offsets(%starts, %starts : !starts, !starts)
      outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
!table = memref<1x8x3x3xi32>
func.func @online_table(%q: !q, %k: !k, %starts: !starts, %table: !table) {
  // expected-error @below {{offsets takes no table}}
  attn.online ins(%q, %k, %k : !q, !k, !k)
      offsets(%starts, %starts : !starts, !starts) table(%table : !table) outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
func.func @online_argmax(%q: !q, %k: !k, %starts: !starts) {
  // expected-error @below {{offsets takes no argmax}}
  attn.online ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %starts : !starts, !starts) argmax
      outs(%q : !q)
  return
}

// -----

!q = memref<1x8x300x64xf16>
!k = memref<1x2x200x64xf16>
!starts = memref<4xi32>
func.func @online_splits(%q: !q, %k: !k, %starts: !starts, %n: index) {
  // expected-error @below {{offsets takes no splits}}
  attn.online ins(%q, %k, %k : !q, !k, !k) offsets(%starts, %starts : !starts, !starts) splits(%n)
      outs(%q : !q)
  return
}
