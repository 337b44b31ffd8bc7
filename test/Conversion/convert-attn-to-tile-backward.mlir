// RUN: attn-opt %s --convert-attn-to-tile=target=sm_90a --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefixes=CHECK,HOPPER --implicit-check-not=gpu.launch_func
// RUN: attn-opt %s --convert-attn-to-tile=target=sm_89 --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefixes=CHECK,AMPERE --implicit-check-not=gpu.launch_func

// Where a check reads the tile, the op fixes it, so as to outlive the tuning of the table.

!x = memref<1x4x1000x64xf16>
!lse = memref<1x4x1000xf32>
!index = memref<1x4x1000xi32>
!bias = memref<1000xf32>

// One kernel gives dk and dv, and adds to the sums of dq. Another rounds those.
// CHECK-LABEL: func.func @fused(
// CHECK: memref.alloc() : memref<1x4x8x8192xf32>
// CHECK: gpu.launch_func @kernels::@attn_fused_backward
// CHECK: gpu.launch_func @kernels::@attn_fused_collect
func.func @fused(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      outs(%dq, %dk, %dv : !x, !x, !x) {tile.schedule = {queries = 128, keys = 128}}
  return
}

// CHECK-LABEL: func.func @deterministic(
// CHECK: gpu.launch_func @kernels::@attn_deterministic_dk_dv
// CHECK: gpu.launch_func @kernels::@attn_deterministic_dq
func.func @deterministic(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      deterministic outs(%dq, %dk, %dv : !x, !x, !x)
  return
}

// Without the registers for both, dk and dv take a sweep each.
// CHECK-LABEL: func.func @apart(
// CHECK: gpu.launch_func @kernels::@attn_apart_dk
// CHECK: gpu.launch_func @kernels::@attn_apart_dv
// CHECK: gpu.launch_func @kernels::@attn_apart_dq
func.func @apart(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      outs(%dq, %dk, %dv : !x, !x, !x) {tile.schedule = {fused = false}}
  return
}

// CHECK-LABEL: func.func @argmax(
// CHECK:      gpu.launch_func @kernels::@attn_argmax_statistics
// CHECK-SAME:   attn.tile = array<i64: 128, 32>
// CHECK:      gpu.launch_func @kernels::@attn_argmax_backward
// CHECK:      gpu.launch_func @kernels::@attn_argmax_collect
func.func @argmax(%x: !x, %index: !index, %dq: !x, %dk: !x, %dv: !x) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%index : !index) grads(%x : !x)
      argmax outs(%dq, %dk, %dv : !x, !x, !x)
      {tile.query_schedule = {warpgroups = 2, queries = 128, keys = 32}}
  return
}

// CHECK-LABEL: func.func @columns(
// CHECK: gpu.launch_func @kernels::@attn_columns_backward
// CHECK: gpu.launch_func @kernels::@attn_columns_collect
func.func @columns(%x: !x, %lse: !lse, %dq: !x, %dk: !x, %dv: !x, %bias: !bias, %d: !bias) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%x, %lse : !x, !lse) grads(%x : !x)
      wrt(%bias : !bias) outs(%dq, %dk, %dv, %d : !x, !x, !x, !bias) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %atJ = arith.index_cast %j : i32 to index
    %offset = memref.load %bias[%atJ] : !bias
    %score = arith.addf %s, %offset : f32
    attn.yield %score : f32
  } {tile.schedule = {queries = 64, keys = 64, warpgroups = 2}}
  return
}

// Scores are transposed, so only dq takes its first operand from shared memory. On
// Hopper, it leaves while dk is computed. On sm_89, it comes last.
// CHECK-LABEL: gpu.func @attn_fused_backward(
// CHECK:       %[[K:.*]] = tile.load
// CHECK:       %[[V:.*]] = tile.load
// CHECK:       scf.for
// CHECK:         %[[Q:.*]] = tile.load
// CHECK:         tile.matmul %[[K]], %[[Q]] transposed
// CHECK:         %[[DOUT:.*]] = tile.load
// CHECK:         tile.matmul %[[V]], %[[DOUT]] transposed
// CHECK:         tile.load {{.*}} -> !tile.shared<2x128xf32>
// CHECK:         tile.matmul %{{[0-9]+}}, %[[DOUT]], {{.*}} : !tile.regs<
// AMPERE:        tile.matmul %{{[0-9]+}}, %[[Q]], {{.*}} : !tile.regs<
// CHECK:         %[[DS:.*]] = tile.share
// CHECK-NEXT:    %[[DQ:.*]] = tile.matmul %[[DS]] transposed, %[[K]] :
// HOPPER-NEXT:   tile.matmul %{{[0-9]+}}, %[[Q]], {{.*}} : !tile.regs<
// CHECK:         tile.accumulate {{(staged )?}}%[[DQ]],
// CHECK-COUNT-2: tile.store

// CHECK-LABEL: gpu.func @attn_fused_collect(
// CHECK:       tile.collect {{.*}} -> !tile.regs<128x64xf32, rows>
// CHECK:       tile.store

// CHECK-LABEL: gpu.func @attn_deterministic_dk_dv(
// CHECK-NOT:   tile.accumulate
// CHECK-LABEL: gpu.func @attn_deterministic_dq(
// CHECK-NOT:   tile.accumulate
// CHECK:       tile.store

// dv needs neither v nor the product with it.
// CHECK-LABEL:   gpu.func @attn_apart_dv(
// CHECK-COUNT-2: tile.matmul
// CHECK-NOT:     tile.matmul
// CHECK-LABEL:   gpu.func @attn_apart_dq(

// Two warpgroups cannot split 64 keys. They split columns, and so share both
// operands, and pad the channels to a panel each. Each sums its own columns of a
// read's gradient.
// CHECK-LABEL: gpu.func @attn_columns_backward(
// CHECK:       tile.matmul {{.*}} -> !tile.regs<64x64xf32, columns>
// CHECK:       tile.reduce add {{.*}} -> !tile.regs<64x16xf32, columns>
// CHECK:       memref.atomic_rmw addf {{.*}} memref<1x4x1000x16xf32>
// CHECK-COUNT-2: tile.share
// CHECK:       tile.matmul {{.*}} -> !tile.regs<64x128xf32, columns>
