// The rules on attn.indexed_neighborhood and its plans.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x1025xi32>
func.func @long_lists(%x: !t, %m: !m) {
  // expected-error @below {{the last axis of members must be from 1 to 1024, but axis 2 of members is 1025}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x19x16xi32>
func.func @few_lists(%x: !t, %m: !m) {
  // expected-error @below {{q and members must have the same length, but axis 1 of members is 19}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!b = tensor<1x2x20x16xbf16>
func.func @bias_type(%x: !t, %m: !m, %b: !b) {
  // expected-error @below {{bias must be f32 or of q's type, but is 'bf16'}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      bias(%b : !b)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!b = tensor<1x1x20x16xf32>
func.func @bias_heads(%x: !t, %m: !m, %b: !b) {
  // expected-error @below {{q and bias must have the same number of heads}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      bias(%b : !b)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!b = tensor<1x3x20x16xi1>
func.func @mask_heads(%x: !t, %m: !m, %b: !b) {
  // expected-error @below {{axis 1 of mask must be 1 or the number of heads of q}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      mask(%b : !b)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!b = tensor<1x1x20x20xi1>
func.func @mask_slots(%x: !t, %m: !m, %b: !b) {
  // expected-error @below {{members and mask must have the same last axis}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      mask(%b : !b)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!v = tensor<2x8xf32>
func.func @half_a_blank(%x: !t, %m: !m, %v: !v) {
  // expected-error @below {{blank_v needs blank_k}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      blank_v(%v : !v)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!k = tensor<2x8xf32>
!v = tensor<2x9xf32>
func.func @blank_size(%x: !t, %m: !m, %k: !k, %v: !v) {
  // expected-error @below {{v and blank_v must have the same head size}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      blank_k(%k : !k) blank_v(%v : !v)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!c = tensor<1x2xi32>
func.func @half_a_plan(%x: !t, %m: !m, %c: !c) {
  // expected-error @below {{plan must be the counts, the runs, but there are 1}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      plan(%c : !c)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!c = tensor<1x1xi32>
!r = tensor<1x2x12x12xi32>
func.func @groups(%x: !t, %m: !m, %c: !c, %r: !r) {
  // expected-error @below {{the counts must have a row for every 16 queries}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      plan(%c, %r : !c, !r)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!c = tensor<1x2xi32>
!r = tensor<1x2x8x12xi32>
func.func @room(%x: !t, %m: !m, %c: !c, %r: !r) {
  // expected-error @below {{axis 2 of the runs must be ceil(M / 2) + 4, but axis 2 of the runs is 8}}
  %0 = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      plan(%c, %r : !c, !r)
      outs(%x : !t) -> !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!lse = tensor<1x2x20xf32>
func.func @no_bias(%x: !t, %m: !m, %lse: !lse) {
  // expected-error @below {{bias_grad needs bias}}
  %0:3 = attn.indexed_neighborhood_backward ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      saved(%x, %lse : !t, !lse) grads(%x : !t) bias_grad
      outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
  return
}

// -----

!t = tensor<1x2x20x8xf16>
!m = tensor<1x20x16xi32>
!lse = tensor<1x2x20xf32>
!b = tensor<1x2x10xi32>
!e = tensor<1x320xi64>
func.func @other_keys(%x: !t, %m: !m, %lse: !lse, %b: !b, %e: !e) {
  // expected-error @below {{the bounds must have a row for every 8 keys}}
  %0:3 = attn.indexed_neighborhood_backward ins(%x, %x, %x : !t, !t, !t) members(%m : !m)
      saved(%x, %lse : !t, !lse) grads(%x : !t) reverse(%b, %e : !b, !e)
      outs(%x, %x, %x : !t, !t, !t) -> !t, !t, !t
  return
}

// -----

!m = tensor<1x20x16xi64>
!o = tensor<1x20x16xi64>
!c = tensor<1x2xi32>
!r = tensor<1x2x12x12xi32>
func.func @wide_copy(%m: !m, %o: !o, %c: !c, %r: !r) {
  // expected-error @below {{the copy must have rank 3 and element type 'i32'}}
  %0:3 = attn.plan_members ins(%m : !m) outs(%o, %c, %r : !o, !c, !r) -> !o, !c, !r
  return
}

// -----

!m = tensor<1x20x16xi64>
!o = tensor<1x20x16xi32>
!c = tensor<1x2xi32>
!r = tensor<1x2x12x8xi32>
func.func @words(%m: !m, %o: !o, %c: !c, %r: !r) {
  // expected-error @below {{the last axis of the runs must be 12}}
  %0:3 = attn.plan_members ins(%m : !m) outs(%o, %c, %r : !o, !c, !r) -> !o, !c, !r
  return
}

// -----

!m = tensor<1x20x16xi64>
!b = tensor<1x3x10xi32>
!e = tensor<1x320xi32>
func.func @narrow_entries(%m: !m, %b: !b, %e: !e) {
  // expected-error @below {{the entries must have rank 2 and element type 'i64'}}
  %0:2 = attn.reverse_members ins(%m : !m) outs(%b, %e : !b, !e) -> !b, !e
  return
}

// -----

!m = tensor<1x20x16xi64>
!b = tensor<1x3x2xi32>
!e = tensor<1x320xi64>
func.func @parts(%m: !m, %b: !b, %e: !e) {
  // expected-error @below {{the last axis of the bounds must be 10}}
  %0:2 = attn.reverse_members ins(%m : !m) outs(%b, %e : !b, !e) -> !b, !e
  return
}
