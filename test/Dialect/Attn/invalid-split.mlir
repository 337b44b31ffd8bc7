// The rules on `address`, `splits` and `output` in attn.online, and on the stacked attn.merge.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
func.func @address_alone(%q: !q, %k: !k) {
  // expected-error @below {{address needs keys}}
  attn.online ins(%q, %k, %k : !q, !k, !k) outs(%q : !q) address {
  ^bb0(%b: i32, %j: i32):
    attn.yield %b, %j, %j : i32, i32, i32
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
func.func @keys_alone(%q: !q, %k: !k, %n: index) {
  // expected-error @below {{keys needs address}}
  attn.online ins(%q, %k, %k : !q, !k, !k) keys(%n) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
func.func @paged_alone(%q: !q, %k: !k) {
  // expected-error @below {{paged needs address}}
  attn.online ins(%q, %k, %k : !q, !k, !k) paged outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
func.func @transposed_alone(%q: !q, %k: !k) {
  // expected-error @below {{transposed_v needs address}}
  attn.online ins(%q, %k, %k : !q, !k, !k) transposed_v outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
func.func @address_results(%q: !q, %k: !k, %n: index) {
  // expected-error @below {{address must yield ('i32', 'i32', 'i32'), but yields ('i32', 'i32')}}
  attn.online ins(%q, %k, %k : !q, !k, !k) keys(%n) outs(%q : !q) address {
  ^bb0(%b: i32, %j: i32):
    attn.yield %b, %j : i32, i32
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
func.func @address_argmax(%q: !q, %k: !k, %n: index) {
  // expected-error @below {{address takes no argmax}}
  attn.online ins(%q, %k, %k : !q, !k, !k) argmax keys(%n) outs(%q : !q) address {
  ^bb0(%b: i32, %j: i32):
    attn.yield %b, %j, %j : i32, i32, i32
  }
  return
}

// -----

!q = memref<2x8x3x320xf16>
!k = memref<2x2x96x320xf16>
func.func @address_head_size(%q: !q, %k: !k, %n: index) {
  // expected-error @below {{the head size of q must be from 1 to 256, but axis 3 of q is 320}}
  attn.online ins(%q, %k, %k : !q, !k, !k) keys(%n) outs(%q : !q) address {
  ^bb0(%b: i32, %j: i32):
    attn.yield %b, %j, %j : i32, i32, i32
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
func.func @splits_grid(%q: !q, %n: index) {
  // expected-error @below {{a grid takes no splits}}
  attn.online ins(%q, %q, %q : !q, !q, !q) grid(%n) splits(%n) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
func.func @splits_origin(%q: !q, %k: !k, %n: index) {
  // expected-error @below {{splits takes no origin}}
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%n) origin(%n, %n, %n, %n) outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!out = memref<2x8x3x64xf32>
func.func @splits_out(%q: !q, %k: !k, %out: !out, %n: index) {
  // expected-error @below {{out must have rank 4 and element type 'f16', but is 'memref<2x8x3x64xf32>'}}
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%n) outs(%out : !out)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!bytes = memref<2x8x3x32xi8>
func.func @output_alone(%q: !q, %k: !k, %bytes: !bytes, %byte: i8) {
  // expected-error @below {{an output of several elements needs splits}}
  attn.online ins(%q, %k, %k : !q, !k, !k) stores [1] outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x0: f32, %x1: f32):
    attn.yield %byte : i8
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!bytes = memref<2x8x3x32xi8>
func.func @output_without_stores(%q: !q, %k: !k, %bytes: !bytes, %n: index, %byte: i8) {
  // expected-error @below {{output needs stores}}
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%n) outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x0: f32, %x1: f32):
    attn.yield %byte : i8
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!bytes = memref<2x8x3x32xi8>
func.func @stores_alone(%q: !q, %k: !k, %bytes: !bytes, %n: index) {
  // expected-error @below {{stores needs output}}
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%n) stores [1] outs(%bytes : !bytes)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!bytes = memref<2x8x3x32xi8>
func.func @stores_count(%q: !q, %k: !k, %bytes: !bytes, %n: index, %byte: i8) {
  // expected-error @below {{stores must have a count for each array that takes the place of out, but has 2}}
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%n) stores [1, 1] outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x0: f32, %x1: f32):
    attn.yield %byte : i8
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!bytes = memref<2x8x3x32xi8>
func.func @stores_divide(%q: !q, %k: !k, %bytes: !bytes, %n: index, %byte: i8) {
  // expected-error @below {{each of stores must divide the 2 elements that output takes, but one is 3}}
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%n) stores [3] outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x0: f32, %x1: f32):
    attn.yield %byte : i8
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!bytes = memref<2x8x3x32xi8>
func.func @output_width(%q: !q, %k: !k, %bytes: !bytes, %n: index, %byte: i8) {
  // expected-error @below {{the head size of v must be a static multiple of 3, but its type is 'memref<2x2x96x64xf16>'}}
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%n) stores [1] outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x0: f32, %x1: f32, %x2: f32):
    attn.yield %byte : i8
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!bytes = memref<2x8x3x32xi8>
func.func @stored_channels(%q: !q, %k: !k, %bytes: !bytes, %n: index, %byte: i8) {
  // expected-error @below {{stored array 0 must have a value for every 4 channels, but axis 3 of stored array 0 is 32}}
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%n) stores [1] outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x0: f32, %x1: f32, %x2: f32, %x3: f32):
    attn.yield %byte : i8
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!k = memref<2x2x96x64xf16>
!bytes = memref<2x8x3x32xi8>
func.func @output_results(%q: !q, %k: !k, %bytes: !bytes, %n: index) {
  // expected-error @below {{output must yield ('i8'), but yields ('f32')}}
  attn.online ins(%q, %k, %k : !q, !k, !k) splits(%n) stores [1] outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x0: f32, %x1: f32):
    attn.yield %x0 : f32
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!bytes = memref<2x8x3x32xi8>
!lse = memref<2x8x3xf32>
func.func @merge_output(%q: !q, %bytes: !bytes, %lse: !lse, %byte: i8) {
  // expected-error @below {{output needs stacked}}
  attn.merge parts(%q : !q) lses(%lse : !lse) stores [1] outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x0: f32, %x1: f32):
    attn.yield %byte : i8
  }
  return
}

// -----

!q = memref<2x8x3x64xf16>
!parts = memref<5x2x8x3x64xf32>
!lses = memref<5x2x8x3xf32>
func.func @merge_parts(%q: !q, %parts: !parts, %lses: !lses) {
  // expected-error @below {{stacked takes one part and one lse, but has 2 and 2}}
  attn.merge parts(%parts, %parts : !parts, !parts) lses(%lses, %lses : !lses, !lses) stacked
      outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!parts = memref<5x2x8x3x64xf16>
!lses = memref<5x2x8x3xf32>
func.func @merge_part_type(%q: !q, %parts: !parts, %lses: !lses) {
  // expected-error @below {{must have rank 5 and element type 'f32', but is 'memref<5x2x8x3x64xf16>'}}
  attn.merge parts(%parts : !parts) lses(%lses : !lses) stacked outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!parts = memref<5x2x8x3x64xf32>
!lse = memref<2x8x3xf32>
func.func @merge_lse_rank(%q: !q, %parts: !parts, %lse: !lse) {
  // expected-error @below {{must have rank 4 and element type 'f32', but is 'memref<2x8x3xf32>'}}
  attn.merge parts(%parts : !parts) lses(%lse : !lse) stacked outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!parts = memref<5x2x8x3x64xf32>
!lses = memref<4x2x8x3xf32>
func.func @merge_lse_parts(%q: !q, %parts: !parts, %lses: !lses) {
  // expected-error @below {{is 4 and axis 0 of part}}
  attn.merge parts(%parts : !parts) lses(%lses : !lses) stacked outs(%q : !q)
  return
}

// -----

!bytes = memref<2x8x3x32xi8>
!parts = memref<5x2x8x3x64xf32>
!lses = memref<5x2x8x3xf32>
func.func @merge_out_type(%bytes: !bytes, %parts: !parts, %lses: !lses) {
  // expected-error @below {{out must have rank 4 and element type 'f32', but is 'memref<2x8x3x32xi8>'}}
  attn.merge parts(%parts : !parts) lses(%lses : !lses) stacked outs(%bytes : !bytes)
  return
}

// -----

!q = memref<2x8x4x64xf16>
!parts = memref<5x2x8x3x64xf32>
!lses = memref<5x2x8x3xf32>
func.func @merge_out_rows(%q: !q, %parts: !parts, %lses: !lses) {
  // expected-error @below {{must have the same length, but axis 2 of out is 4}}
  attn.merge parts(%parts : !parts) lses(%lses : !lses) stacked outs(%q : !q)
  return
}

// -----

!q = memref<2x8x3x64xf16>
!parts = memref<5x2x8x3x64xf32>
!lses = memref<5x2x8x3xf32>
!lse = memref<2x4x3xf32>
func.func @merge_lse_rows(%q: !q, %parts: !parts, %lses: !lses, %lse: !lse) {
  // expected-error @below {{must have the same number of heads, but axis 1 of lse is 4}}
  attn.merge parts(%parts : !parts) lses(%lses : !lses) stacked outs(%q, %lse : !q, !lse)
  return
}

// -----

!bytes = memref<2x8x3x32xi8>
!parts = memref<5x2x8x3x64xf32>
!lses = memref<5x2x8x3xf32>
func.func @merge_output_results(%bytes: !bytes, %parts: !parts, %lses: !lses) {
  // expected-error @below {{output must yield ('i8'), but yields ('f32')}}
  attn.merge parts(%parts : !parts) lses(%lses : !lses) stacked stores [1] outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x0: f32, %x1: f32):
    attn.yield %x0 : f32
  }
  return
}

// -----

!bytes = memref<2x8x3x64xi8>
!parts = memref<5x2x8x3x64xf32>
!lses = memref<5x2x8x3xf32>
func.func @merge_output_is_empty(%bytes: !bytes, %parts: !parts, %lses: !lses) {
  // expected-error @below {{output must end in attn.yield}}
  attn.merge parts(%parts : !parts) lses(%lses : !lses) stacked stores [1] outs(%bytes : !bytes) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %x: f32):
  }
  return
}
