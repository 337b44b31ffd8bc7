// The kernels of a gather, their teams, and how they add to the gradient of values.

// RUN: attn-opt %s --split-input-file --convert-gather-to-nvvm=target=sm_90a --canonicalize \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SM90
// RUN: attn-opt %s --split-input-file --convert-gather-to-nvvm=target=sm_89 --canonicalize \
// RUN:   | FileCheck %s --check-prefixes=CHECK,SM89

!tokens = memref<2x1000x3x32xf16>
!samples = memref<2x1000x3x16xf32>

// A row takes four lanes, so a head takes 32 blocks.
// CHECK-LABEL: func.func @forward(
// CHECK:       gpu.launch_func @kernels::@attn_forward_gather blocks in (%c192, {{.*}} threads in (%c128,
// CHECK:       gpu.func @attn_forward_gather({{.*}}nvvm.minctasm = 8
func.func @forward(%values: !tokens, %weights: !samples, %out: !tokens) {
  attn.gather ins(%values : !tokens) samples(%weights : !samples) outs(%out : !tokens) {
  ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %weight: f32):
    attn.yield %s, %weight : i32, f32
  }
  return
}

// -----

!tokens = memref<2x1000x3x32xf16>
!samples = memref<2x1000x3x16xf32>

// With four taps a sample, a block scatters 4 samples of each of 256 queries.
// CHECK-LABEL: func.func @in_floats(
// CHECK:       gpu.launch_func @kernels::@attn_in_floats_samples
// CHECK:       memref.alloc() : memref<2x1000x3x32xf32>
// CHECK:       gpu.launch_func @kernels::@attn_in_floats_scatter blocks in (%c96, {{.*}} %c73732_i32
// CHECK:       gpu.launch_func @kernels::@attn_in_floats_collect
// CHECK:       gpu.func @attn_in_floats_samples
// CHECK-NOT:     {{atomicrmw|red_add}}
// CHECK:       gpu.func @attn_in_floats_scatter
// CHECK:         llvm.atomicrmw add {{.*}} monotonic : !llvm.ptr<3>, i32
// SM90:          ptx.red_add %{{.*}}, [%{{[^,]*}}, %{{[^,]*}}, %{{[^,]*}}, %{{[^,]*}}]
// SM89:          ptx.red_add %{{.*}}, [%{{[^,]*}}]
func.func @in_floats(%values: !tokens, %weights: !samples, %dout: !tokens, %dvalues: !tokens,
                     %dweights: !samples) {
  attn.gather_backward ins(%values : !tokens) samples(%weights : !samples) grads(%dout : !tokens)
      outs(%dvalues, %dweights : !tokens, !samples) {
  ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %w: f32):
    attn.yield %b, %w, %i, %w, %h, %w, %s, %w : i32, f32, i32, f32, i32, f32, i32, f32
  }
  return
}

// -----

!tokens = memref<2x1000x3x256xf32>
!samples = memref<2x1000x3x16xf32>

// The widest rows leave room for 32 queries. No float is added atomically.
// CHECK-LABEL: func.func @in_integers(
// CHECK:       memref.alloc() : memref<2x3x1001xi32>
// CHECK:       memref.alloc() : memref<2x1000x3x256xi64>
// CHECK:       gpu.launch_func @kernels::@attn_in_integers_scatter blocks in (%c192, {{.*}} %c90116_i32
// CHECK:       gpu.func @attn_in_integers_samples
// CHECK:         llvm.atomicrmw max {{.*}} : !llvm.ptr<1>, i32
// CHECK:       gpu.func @attn_in_integers_scatter
// CHECK-NOT:     ptx.red_add
// CHECK:         llvm.atomicrmw add {{.*}} : !llvm.ptr<1>, i64
// CHECK-NOT:     ptx.red_add
func.func @in_integers(%values: !tokens, %weights: !samples, %dout: !tokens, %dvalues: !tokens,
                       %dweights: !samples) {
  attn.gather_backward ins(%values : !tokens) samples(%weights : !samples) grads(%dout : !tokens)
      deterministic outs(%dvalues, %dweights : !tokens, !samples) {
  ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %weight: f32):
    attn.yield %s, %weight : i32, f32
  }
  return
}
