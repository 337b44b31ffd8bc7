// What cannot become a kernel on the tensor cores.

// RUN: attn-opt %s --split-input-file --verify-diagnostics --convert-attn-to-tile=target=sm_90a

!t = tensor<1x1x256x64xf16>
func.func @tensors(%x: !t, %out: !t) {
  // expected-error @below {{must be whole and on buffers to become a kernel}}
  %0 = attn.online ins(%x, %x, %x : !t, !t, !t) outs(%out : !t) -> !t
  return
}

// -----

!x = memref<1x1x256x64xf16>
func.func @tile(%x: !x, %out: !x, %n: index) {
  // expected-error @below {{must be whole and on buffers to become a kernel}}
  attn.online ins(%x, %x, %x : !x, !x, !x) origin(%n, %n, %n, %n) outs(%out : !x)
  return
}

// -----

!x = memref<1x1x256x64xf16>
func.func @in_a_branch(%x: !x, %out: !x, %c: i1) {
  scf.if %c {
    // expected-error @below {{on a GPU target, attention in 16 bits must be outside any loop or branch}}
    attn.online ins(%x, %x, %x : !x, !x, !x) outs(%out : !x)
  }
  return
}

// -----

!any = memref<1x1x256x?xf16>
func.func @dynamic_head_size(%x: !any, %out: !any) {
  // expected-error @below {{needs static head sizes on sm_90a}}
  attn.online ins(%x, %x, %x : !any, !any, !any) outs(%out : !any)
  return
}

// -----

!x = memref<1x1x256x64xf16>
func.func @misspelt_schedule(%x: !x, %out: !x) {
  // expected-error @below {{has a schedule with a field that is unknown, or no integer: {key = 64 : i64}}}
  attn.online ins(%x, %x, %x : !x, !x, !x) outs(%out : !x) {tile.schedule = {key = 64}}
  return
}

// -----

!x = memref<1x1x256x64xf16>
!table = memref<1x1x2x3xi32>
func.func @schedule_across_the_table(%x: !x, %out: !x, %table: !table) {
  // expected-error @below {{has a schedule whose tile is empty, or does not divide the table's}}
  attn.online ins(%x, %x, %x : !x, !x, !x) table(%table : !table) outs(%out : !x)
      {tile.schedule = {keys = 80}}
  return
}

// -----

!x = memref<1x1x256x64xf16>
!any = memref<1x1x256x?xf16>
!lse = memref<1x1x256xf32>
func.func @dynamic_gradient(%x: !x, %lse: !lse, %d: !any) {
  // expected-error @below {{needs static head sizes on sm_90a}}
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      outs(%d, %d, %d : !any, !any, !any)
  return
}

// -----

!x = memref<1x1x256x64xf16>
!lse = memref<1x1x256xf32>
func.func @no_warpgroup(%x: !x, %lse: !lse, %d: !x) {
  // expected-error @below {{has a schedule with no warpgroup}}
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      outs(%d, %d, %d : !x, !x, !x) {tile.schedule = {warpgroups = 0}}
  return
}
